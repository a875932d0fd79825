"""Asking a model for a patch until the project's checks pass."""
