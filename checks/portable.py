"""Shell commands and links, which Windows makes in its own way."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# A list of arguments reaches cmd.exe with `\"` for each quote, which it does not understand. Python does, and hands
# the command on as it was written.
_PASS_TO_SHELL = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"


def shell_command(command: str, reports: Path, system: str = sys.platform) -> list[str]:
    """The words that run a command in the system's shell, with the quoted folder in place of `{reports}`."""
    if system == "win32":
        folder = subprocess.list2cmdline([reports])
        return [sys.executable, "-I", "-c", _PASS_TO_SHELL, command.replace("{reports}", folder)]
    return ["/bin/sh", "-c", command.replace("{reports}", shlex.quote(str(reports)))]


def quoted(word: str) -> str:
    """One word for the system's shell."""
    return '"' + word.replace('"', "") + '"' if sys.platform == "win32" else shlex.quote(word)


def make_link(link: Path, target: Path | str, *, is_folder: bool) -> None:
    """Make a symbolic link. On Windows, where few users may, make a junction to a folder or a copy of a file."""
    place = link.parent / target
    if sys.platform != "win32" or not place.exists():  # only a symbolic link can lead to what is not there yet
        link.symlink_to(target, is_folder)
    elif is_folder:
        import _winapi

        _winapi.CreateJunction(str(place), str(link))
    else:
        shutil.copy(place, link)
