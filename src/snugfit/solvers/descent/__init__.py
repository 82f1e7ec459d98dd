"""Gradient descent, for watching a fit converge."""
