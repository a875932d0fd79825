"""The `quality` toolset."""
