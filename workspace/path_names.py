"""How files are named in a prompt, and which file a model means by such a name."""

import os
import re
from pathlib import PurePath
from typing import NamedTuple

_HOME = "~/"


class PathNames(NamedTuple):
    """The folders that a prompt leaves out of its paths. Without them, paths are absolute.

    This is stored with each question, so that it reads the same on every later call. The fields' names must not change.
    """

    root: str = ""  # paths inside it are relative
    home: str = ""  # other paths inside it start with `~/`

    def shorten(self, path: str) -> str:
        """The name that a model is shown for a path, or for a label that starts with one."""
        relative = _below(self.root, path)
        if relative:
            return f"./{relative}" if relative.startswith("~") else relative
        in_home = _below(self.home, path)
        return _HOME + in_home if in_home else path

    def shorten_within(self, words: str) -> str:
        """Shorten the paths in words of Confer's own, such as a report's title or a reason for a refusal."""
        folders = "|".join(re.escape(folder) for folder in self if folder)
        paths = rf"(?<!\S)(?:{folders})(?:{re.escape(os.sep)}\S+|(?=[.:]?(?:\s|$)))"
        return re.sub(paths, lambda path: self.shorten(path[0]), words) if folders else words

    def expand(self, name: str) -> str:
        """The path that a name stands for: the reverse of `shorten`. The disk is not asked."""
        if self.home and name.startswith(_HOME):
            return str(PurePath(self.home, name.removeprefix(_HOME)))
        return str(PurePath(self.root, name)) if self.root else name


def _below(folder: str, path: str) -> str:
    """The rest of a path after a folder, with forward slashes; empty if it does not lie in there."""
    if folder and path == folder:
        return "."
    prefix = folder + os.sep
    return path.removeprefix(prefix).replace(os.sep, "/") if folder and path.startswith(prefix) else ""
