"""Ridge-penalised generalised linear models, by Newton's method."""
