"""Newton's method: one driver, and the kinds of step that it can take."""
