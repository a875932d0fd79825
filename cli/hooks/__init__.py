"""The review at the end of an agent's turn: the hooks that a client runs, and their place in its settings."""
