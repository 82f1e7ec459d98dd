"""Survey the user's columns, decide each one's role, and encode them as numeric inputs."""
