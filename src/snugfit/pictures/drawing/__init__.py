"""Text, plots, animations and the report, drawn from plain records."""
