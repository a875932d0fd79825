"""Finding a CLI that is not on PATH. A desktop client never reads the shell's start-up files, where nvm puts it."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from conf.settings import Settings

# Below the home folder. A star stands for a version of Node.
_INSTALLERS = (
    *(".local/bin", ".claude/local", ".npm-global/bin", ".volta/bin", ".bun/bin"),
    *(".local/share/pnpm", "Library/pnpm", "AppData/Roaming/npm", ".asdf/installs/nodejs/*/bin"),
    ".local/share/mise/installs/node/*/bin",
    *(f"{fnm}/node-versions/*/installation/bin" for fnm in (".local/share/fnm", "Library/Application Support/fnm")),
)


def find_program(name: str, path: str, settings: Settings) -> str | None:
    """A program on this PATH, or else in CONFER_CLI_PATH or where an installer puts it. Blocks.

    A relative match does not count: the working directory may be somebody else's repository.
    """
    for folders in _places(path, settings):
        found = shutil.which(name, path=folders)
        if found and Path(found).is_absolute():
            return found
    return None


def path_for(program: str, path: str, settings: Settings) -> str:
    """The PATH on which a program can start. npm's scripts look there for `node`. Blocks."""
    folders = [folder for folder in path.split(os.pathsep) if folder]
    beside = str(Path(program).parent)
    if beside not in folders and shutil.which("node", path=beside):
        return os.pathsep.join([beside, *folders])  # the version that it was installed with, not the system's
    node = None if shutil.which("node", path=path) else find_program("node", "", settings)
    return os.pathsep.join([*folders, str(Path(node).parent)]) if node else path


def _places(path: str, settings: Settings) -> Iterator[str]:
    yield path
    yield settings.cli_path or ""
    home = Path(settings.environment.get("HOME") or Path.home())
    yield from map(str, _nvm_folders(home, settings.environment))
    for pattern in _INSTALLERS:
        yield from map(str, _newest_first(home, pattern))


def _nvm_folders(home: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    """The programs of each Node that nvm installed, starting with the user's default."""
    for nvm in (home / (environment.get("NVM_DIR") or ".nvm"), home / ".config/nvm"):
        default = ""
        with suppress(OSError, ValueError):
            default = (nvm / "alias/default").read_text(encoding="utf-8").strip().removeprefix("v")
        folders = _newest_first(nvm, "versions/node/*/bin")
        yield from (folder for folder in folders if f"{folder.parent.name}.".startswith(f"v{default}."))
        yield from folders


def _newest_first(top: Path, pattern: str) -> list[Path]:
    try:
        folders = list(top.glob(pattern))
    except OSError:
        return []
    return sorted(folders, key=lambda folder: [int(part) for part in re.findall(r"\d+", str(folder))], reverse=True)
