"""How a package.json starts its test runner, so that Confer starts it with the same settings."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from checks.suites.base import read_text

Runner = Literal["vitest", "jest", "node:test"]

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"'&|;])+|[&|;]+""")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
# What stands before a runner and is not needed: launchers, and meters of coverage with their options.
_LAUNCHERS = ("npx", "bunx", "c8", "nyc", *_MANAGERS)
_PACKAGES: dict[Runner, re.Pattern[str]] = {
    "vitest": re.compile(r"(?:.*node_modules/.*/)?vitest(?:\.mjs)?"),
    "jest": re.compile(r"(?:.*node_modules/.*/)?jest(?:\.js)?"),
}
# Confer chooses these itself. The first kind take a value.
_OURS_WITH_VALUE = re.compile(
    r"--(?:reporters?|test-reporter[\w-]*|outputFile[\w.]*|coverage[.A-Z][\w.]*|test-coverage-\w+)"
)
_OURS = re.compile(r"--(?:watch(?:All)?|ui|run|json|bail|coverage|collectCoverage|experimental-test-coverage)")
_WITHOUT_VALUE = re.compile(r"--(?:test|experimental-[\w-]+|no-[\w-]+|expose-gc|enable-source-maps|runInBand|ci)")


class TestCommand(NamedTuple):
    """A runner's command line, in words that are spelled for the shell."""

    runner: Runner
    start: tuple[str, ...]  # up to the program, with the variables that are set for it
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # what it runs unless tests are selected


@dataclass(frozen=True)
class Manifest:
    """The parts of a package.json that say how it is checked."""

    scripts: Mapping[str, str]
    dependencies: frozenset[str]
    has_workspaces: bool

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A missing or malformed file gives an empty manifest. This blocks."""
        try:
            package = _table(json.loads(read_text(folder / "package.json")))
        except (ValueError, RecursionError):
            package = {}
        scripts = {name: line for name, line in _table(package.get("scripts")).items() if isinstance(line, str)}
        dependencies = frozenset({*_table(package.get("dependencies")), *_table(package.get("devDependencies"))})
        return cls(scripts, dependencies, "workspaces" in package or (folder / "pnpm-workspace.yaml").exists())

    def test_commands(self) -> list[TestCommand]:
        """The runners that the `test` script starts, or else the one that the package depends on."""
        scripted = list(dict.fromkeys(filter(None, map(_test_command, self.commands_of("test")))))
        if scripted or (self.has_workspaces and "test" in self.scripts):  # each package then has settings of its own
            return scripted
        return [TestCommand(runner, (runner,)) for runner in _PACKAGES if runner in self.dependencies][:1]

    def commands_of(self, script: str) -> Iterator[list[str]]:
        """The commands of a script and of those that it runs, each as its words."""
        return self._commands_of(script, set())

    def _commands_of(self, script: str, seen: set[str]) -> Iterator[list[str]]:
        seen.add(script)
        for words in _split(self.scripts.get(script, "")):
            inner = next((word for word in words[1:] if word != "run" and not word.startswith("-")), "")
            if words[0] not in _MANAGERS or inner not in self.scripts:
                yield words
            elif inner not in seen:
                yield from self._commands_of(inner, seen)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _split(script: str) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for word in _WORD.findall(script):
        if word[0] in "&|;":
            commands.append([])
        else:
            commands[-1].append(word)
    return [words for words in commands if words]


def _test_command(words: Sequence[str]) -> TestCommand | None:
    for at, word in enumerate(words):
        for runner, pattern in _PACKAGES.items():
            if pattern.fullmatch(word):
                return _parsed(runner, words, at)
    for at, word in enumerate(words):
        if word in ("node", "tsx") and "--test" in words[at:]:
            return _parsed("node:test", words, at)
    return None


def _parsed(runner: Runner, words: Sequence[str], program: int) -> TestCommand:
    """Split a command at its program, and leave out what Confer decides."""
    launcher = next((at for at, word in enumerate(words[:program]) if word in _LAUNCHERS), program)
    options = []
    paths = []
    for previous, word in pairwise(words[program:]):
        is_option = word.startswith("-")
        is_value = not is_option and _takes_value(previous)
        name = previous if is_value else word.partition("=")[0]
        if _OURS_WITH_VALUE.fullmatch(name) or _OURS.fullmatch(name):
            continue
        if is_option or is_value:
            options.append(word)
        elif not (runner == "vitest" and word in ("run", "watch", "dev")):
            paths.append(word)
    return TestCommand(runner, (*words[:launcher], words[program]), tuple(options), tuple(paths))


def _takes_value(word: str) -> bool:
    """Whether the next word belongs to this one. A wrong yes only keeps a path in a run of selected tests."""
    is_bare_option = word.startswith("-") and "=" not in word
    return is_bare_option and not (_WITHOUT_VALUE.fullmatch(word) or _OURS.fullmatch(word))
