"""Powers and products of the inputs."""
