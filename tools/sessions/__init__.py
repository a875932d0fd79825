"""The `sessions` toolset."""
