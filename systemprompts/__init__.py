"""System prompts, one Markdown file each."""
