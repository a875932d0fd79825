"""Models: which exist, how each is reached, and what happens when a call fails."""
