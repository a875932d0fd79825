"""Deciding which files of a change, a diff or a folder a review is about, so that source comes first."""
