"""One algorithm a file, each on summaries or on a function that evaluates a loss."""
