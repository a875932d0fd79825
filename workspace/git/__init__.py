"""Reading git repositories without trusting them."""
