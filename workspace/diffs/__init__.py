"""Reading diffs, keeping secrets out of them, and turning them into excerpts."""
