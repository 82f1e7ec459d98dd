"""Draw the records of `scenes` with Matplotlib, as figures, GIFs and HTML pages."""
