"""A fit as text for the terminal, and as HTML for a notebook."""
