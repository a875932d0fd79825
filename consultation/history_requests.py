"""Reading a model's request for history. It may be written as the prompt shows it, or as a git command.

A request becomes a few typed values, and the rest of its words are dropped: none is ever passed to git as it stands.
"""

import re
import shlex
from typing import Literal, NamedTuple

from workspace.git.commits import Lines

Kind = Literal["log", "blame", "commit", "diff", "file", "uses"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("log", "history"), "log"),
    **dict.fromkeys(("show", "commit"), "commit"),
    **dict.fromkeys(("uses", "usages", "references", "grep"), "uses"),
    "blame": "blame",
    "diff": "diff",
}
_VERB = re.compile(
    rf"(?:git\s+(?P<command>{'|'.join(_KINDS)})\b:?|(?P<word>{'|'.join(_KINDS)}):(?!\d+(?:-\d+)?$))(?P<rest>.*)",
    re.I | re.S,
)
_WITH_LINES = re.compile(r"(?P<path>.+?)(?::L?|#L)(?P<first>\d{1,9})(?:[-,]L?(?P<last>\d{1,9}))?")
_AT_REVISION = re.compile(r"(?P<revision>[^\s:]{2,}|@):(?!L?\d+(?:[-,:.]+L?\d+)*$)(?P<path>[^\s:/\\].*)")
_LINE_OPTION = re.compile(r"-L ?(?P<first>\d{1,9}),(?P<plus>\+?)(?P<last>\d{1,9}):?")
_COUNT_OPTION = re.compile(r"(?<!\S)-n \d+")
_LONGEST = 2000


class HistoryRequest(NamedTuple):
    """What a model asks of history. Only git can tell which of its `words` is a revision and which a path."""

    kind: Kind
    words: list[str]  # for `uses`, the name
    path: str = ""  # if the request says outright which it is
    lines: Lines | None = None


def parse_history_request(request: str) -> HistoryRequest | None:
    """The request, or None if it asks for a file on the disk or a search."""
    request = request[:_LONGEST].strip("` ").replace("\0", "\ufffd")
    verb = _VERB.fullmatch(request)
    if not verb:
        return None if request.lower().startswith("search:") else _file_at_revision(request)
    kind = _KINDS[(verb["command"] or verb["word"]).lower()]
    rest = verb["rest"].strip()
    if kind == "uses":
        names = [word for word in _split(rest) if not word.startswith("-")] if verb["command"] else [rest.strip("`'\"")]
        return HistoryRequest(kind, names[:1] or [""])
    lines = None
    if option := _LINE_OPTION.search(rest):
        first, last = int(option["first"]), int(option["last"])
        lines = _ordered(first, first + last - 1 if option["plus"] else last)
    before, _, path = f" {_COUNT_OPTION.sub('', _LINE_OPTION.sub('', rest))}".partition(" -- ")
    words = [word for word in _split(before) if not word.startswith("-")]
    path = " ".join(_split(path))
    if words and (file := _file_at_revision(" ".join(words))):
        return file._replace(kind="file" if kind == "commit" else kind, lines=file.lines or lines)
    if path:
        path, named_lines = _without_lines(path)
    elif words:
        words[-1], named_lines = _without_lines(words[-1])
    else:
        named_lines = None
    return HistoryRequest(kind, words, path, named_lines or lines)


def _file_at_revision(text: str) -> HistoryRequest | None:
    found = _AT_REVISION.fullmatch(text)
    return HistoryRequest("file", [found["revision"]], *_without_lines(found["path"])) if found else None


def _without_lines(text: str) -> tuple[str, Lines | None]:
    found = _WITH_LINES.fullmatch(text)
    return (
        (found["path"], _ordered(int(found["first"]), int(found["last"] or found["first"]))) if found else (text, None)
    )


def _ordered(first: int, last: int) -> Lines:
    return min(first, last), max(first, last)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "/"))
    except ValueError:  # a name with an apostrophe in it
        return text.split()
