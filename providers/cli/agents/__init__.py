"""The CLIs that Confer knows how to confine."""

from collections.abc import Mapping
from typing import Literal

from providers.cli.agents.base import CliAgent
from providers.cli.agents.claude import Claude
from providers.cli.agents.codex import Codex
from providers.cli.agents.gemini import Gemini

AgentName = Literal["claude", "codex", "gemini"]  # the CLIs that Confer knows how to confine
AGENTS: Mapping[AgentName, CliAgent] = {"claude": Claude(), "codex": Codex(), "gemini": Gemini()}
