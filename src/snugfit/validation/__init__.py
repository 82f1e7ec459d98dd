"""Splits, held-out scores, and the `Path` interface that every solver fills."""
