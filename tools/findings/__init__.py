"""From reviewers' answers to one list of merged, citation-checked findings."""
