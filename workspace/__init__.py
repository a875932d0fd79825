"""The user's files and repositories."""
