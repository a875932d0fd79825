"""What outlasts a thread: the ids of findings, and which of them were dismissed."""
