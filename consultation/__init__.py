"""Putting a question to models: panel, context, plan, ask, record."""
