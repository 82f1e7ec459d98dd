"""Candidates, splits, scores and the rule that chooses."""
