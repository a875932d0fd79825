"""Command-line agents as models, for users who have a subscription and no API key."""
