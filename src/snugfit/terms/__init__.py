"""Inputs become blocks of terms, and blocks make a design."""
