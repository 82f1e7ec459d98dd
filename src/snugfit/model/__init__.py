"""A fitted formula: its predictions, its file and its exports."""
