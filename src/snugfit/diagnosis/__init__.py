"""What a fit means: the verdict, warnings about the data, and uncertainty."""
