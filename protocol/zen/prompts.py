"""Zen's names for slash commands, which its users still type."""

from typing import Final

ZEN_PROMPT_NAMES: Final = {"thinkdeep": "thinkdeeper", "codereview": "review"}  # by the tool's name
