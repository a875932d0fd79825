"""Running a tool call: the dispatcher, jobs and plugins."""
