"""Infer each column's type and spelling from its cells, in one way for every source."""
