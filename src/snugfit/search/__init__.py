"""The rules that choose among candidates, and the default search."""
