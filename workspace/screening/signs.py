"""The signs by which a file is known not to be written by hand: its name, its folder, its header and its shape."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

HEADER_LINES = 30  # room for a licence above the notice
_HEADER_CHARS = 4000

_GENERATED_NAME = re.compile(
    r"(?:_pb2(?:_grpc)?\.pyi?|\.pb(?:\.gw)?\.(?:go|cc|h|swift|dart)|_pb\.(?:js|d\.ts)|\.generated\.\w+"
    r"|\.(?:g|freezed)\.dart|\.designer\.(?:cs|vb)|\.(?:[cm]?js|css|ts)\.map)$|(?:^|/)dist/.*\.(?:[cm]?js|css)$",
    re.IGNORECASE,
)
_MINIFIED_NAME = re.compile(r"[.-]min\.(?:[cm]?js|css)$", re.IGNORECASE)
_MINIFIABLE_NAME = re.compile(r"\.(?:[cm]?js|css)(?:\.map)?$", re.IGNORECASE)
_LONG_LINE = 1000
_LONG_LINE_IF_NAMED = 200
_MOST_SPACES = 0.15  # of a minified line; more is padding

_COMMENT = re.compile(r"\s*(?://|#|/\*|\*|<!--|--|;|%|\(\*|\{-)")
_PREAMBLE = re.compile(r"\s*(?:$|<\?(?:php|xml)\b|['\"]use strict|---$)")
_NOTICE = re.compile(r"^\W*(?:@generated\b|auto-generated[ />]*$)", re.MULTILINE)
_SAYS_GENERATED = re.compile(
    r"\b(?:code generated|generated (?:by|code|file|from|with)|(?:auto-?|automatically |is |was )generated)\b", re.I
)
_SAYS_HANDS_OFF = re.compile(
    r"\b(?:do not|don't|never) (?:\w+ )?(?:edit|modify|make (?:\w+ )?changes)\b", re.IGNORECASE
)

_VENDOR_FOLDER = re.compile(r"_vendor|_?vendored|third[_-]?party|3rd[_-]?party|node_modules|bower_components", re.I)
_ASSET_FOLDERS = ("", "static", "assets", "public", "wwwroot", "js", "css")
_MANIFESTS = ("go.mod", "composer.json", "Gemfile", "Cargo.toml", "package.json")


def has_generated_name(name: str) -> bool:
    """Whether a file is named as a compiler's or a bundler's output is."""
    return bool(_GENERATED_NAME.search(name))


def has_minified_name(name: str) -> bool:
    """Whether a file is named as `app.min.js` is."""
    return bool(_MINIFIED_NAME.search(name))


def has_generated_header(text: str) -> bool:
    """Whether the comments before a file's first line of code say that a program wrote it."""
    comments = "\n".join(_opening_comments(text))
    return bool(_NOTICE.search(comments) or (_SAYS_GENERATED.search(comments) and _SAYS_HANDS_OFF.search(comments)))


def _opening_comments(text: str) -> Iterator[str]:
    for line in text[:_HEADER_CHARS].split("\n")[:HEADER_LINES]:
        if _COMMENT.match(line):
            yield line
        elif not _PREAMBLE.match(line):
            return


def is_minified(name: str, lines: Sequence[str]) -> bool:
    """Whether these lines of a script or style sheet are a minifier's. One long line among ordinary ones is not."""
    if not _MINIFIABLE_NAME.search(name):
        return False
    code = [line.strip() for line in lines if line.strip()]
    if has_minified_name(name):
        long = [line for line in code if len(line) > _LONG_LINE_IF_NAMED]
    else:
        long = [line for line in code if len(line) > _LONG_LINE and line.count(" ") < _MOST_SPACES * len(line)]
    short = [line for line in code if len(line) <= _LONG_LINE_IF_NAMED and not _COMMENT.match(line)]
    return len(long) > len(short) and sum(map(len, long)) > 0.8 * sum(map(len, code))


def vendor_folders(name: str, exists: Callable[[str], bool]) -> list[str]:
    """The folders above a file that hold other people's code.

    A plain `vendor` may as well be a shop's own module, so it counts only where package managers put it.
    """
    found = []
    for folder in PurePosixPath(name).parents:
        if _VENDOR_FOLDER.fullmatch(folder.name):
            found.append(str(folder))
        elif folder.name == "vendor":
            manifests = (str(folder.parent / manifest) for manifest in _MANIFESTS)
            if folder.parent.name in _ASSET_FOLDERS or any(map(exists, manifests)):
                found.append(str(folder))
    return found
