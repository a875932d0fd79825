"""Putting a question to one model or a panel."""
