"""Models: which exist, how each is reached, and what happens when a call fails.

The layers above use `registry.Registry`. It looks names up in `catalogue/`, and asks a provider from `http/`, `cli/` or
a plugin through `attempts.py`.
"""
