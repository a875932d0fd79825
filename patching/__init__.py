"""Asking a model for a patch until the project's checks pass, or until its test shows a fault."""
