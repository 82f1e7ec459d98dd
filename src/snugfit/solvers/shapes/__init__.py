"""A sum of shapes, with a penalty for each component that is learned from the data."""
