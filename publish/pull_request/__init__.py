"""Reviewing a pull request run after run, with nothing kept but Confer's own comments on it."""
