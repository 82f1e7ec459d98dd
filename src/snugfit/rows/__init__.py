"""Arrays, tables, files and Dask collections as sources of row blocks."""
