"""The `consult` toolset."""
