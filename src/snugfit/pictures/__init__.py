"""Plots, animations and the report: `scenes` says what they show, and `drawing` draws it."""
