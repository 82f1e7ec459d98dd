"""The best subset of each size."""
