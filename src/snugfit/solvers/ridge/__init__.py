"""Ridge and plain least squares, from one factorisation for every penalty."""
