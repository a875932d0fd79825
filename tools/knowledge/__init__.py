"""The `knowledge` toolset."""
