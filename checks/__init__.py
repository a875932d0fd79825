"""Running a project's own linter and tests on a copy of it."""
