"""Columns become encoded inputs, and inputs become polynomial terms."""
