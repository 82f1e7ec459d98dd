"""A folder for each algorithm, and the table of routes that picks among them."""
