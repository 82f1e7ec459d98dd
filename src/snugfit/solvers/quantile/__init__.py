"""Exact quantile regression, to finish a fit that was found on the smoothed loss."""
