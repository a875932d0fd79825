"""Threads and their turns: how they are stored, and how they become a model's prompt."""
