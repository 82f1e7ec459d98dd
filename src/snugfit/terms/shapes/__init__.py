"""Shapes: curves, levels, pairs and triples, each a table of values at knots."""
