"""Each kind of source, opened as batches of cells that are not yet interpreted."""
