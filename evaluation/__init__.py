"""Measuring reviewers on the changes that a repository later had to fix."""
