"""Threads, and the records kept about them."""
