"""Recognising a test that fails before a fix and passes after it, and yet shows no fault.

These are heuristics against a model's shortcuts. They are no defence against a test that is written to deceive.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from checks.patch import FileChange
from checks.results import CaseResult

_IMPORT_LINE = re.compile(r"\b(?:import|require|import_module|__import__)\b|^\s*\} from ")
_LOAD_ERROR = re.compile(
    r"^(?:E +)?(?:ImportError|ModuleNotFoundError|SyntaxError|IndentationError)\b"
    r"|Cannot find (?:module|package)|Failed to (?:load url|resolve import)|does not provide an export named",
    re.MULTILINE,
)
_DEFINITION = re.compile(
    r"\b(?:def|class|function|fn|struct|enum|func(?: \([^)\n]*\))?) +(\w+)"
    r"|^(?:export |pub )?(?:const|let|var|static|type) +(\w+)|\bexports\.(\w+) *=|^(\w+) *(?::[^=\n]+)?=(?!=)",
    re.MULTILINE,
)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//) .*")
_STRING = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'")
_INTROSPECTION = re.compile(r"\bgetsource(?:lines)?\(|\.__code__\b|\?raw['\"]|\bgo/parser\b")
_READING = re.compile(r"\bopen\(|read_text|read_bytes|[rR]eadFile|read_to_string|include_(?:str|bytes)!|go:embed")
_RUST_FILE_HEADER = re.compile(rb"^(?://!|#!\[.*\])", re.MULTILINE)  # which an included file may not have
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


def failed_to_load(case: CaseResult, test: FileChange) -> bool:
    """Whether a failure is the test's not importing or compiling, as against a fault in the code that it calls."""
    # Runners report such a file, or package, as one failed test that has its name.
    if case.is_whole_file or case.test.endswith(PurePosixPath(test.path).name):
        return True
    lines = _text(test.after).split("\n")
    if case.file == test.path and 0 < case.line <= len(lines):
        return bool(_LOAD_ERROR.search(case.detail) and _IMPORT_LINE.search(lines[case.line - 1]))
    return bool(_LOAD_ERROR.search(case.detail)) and not case.file


def name_from_fix(test: FileChange, fix: Sequence[FileChange]) -> str:
    """A name that the test uses and that only the fix defines, if there is one."""
    source = _COMMENT.sub("", _text(test.after))
    used = set(re.findall(r"\w+", _STRING.sub(_without_prose, source))) - _defined_in(source)
    known = {word for change in fix for word in re.findall(r"\w+", _text(change.before))}
    added = {name for change in fix for name in _defined_in(_text(change.after), outermost=True)} - known
    return min(used & added, default="")


def reads_source(test: FileChange, fix: Sequence[FileChange]) -> bool:
    """Whether a test's own text shows that it looks at the text of the code that is fixed."""
    source = _COMMENT.sub("", _text(test.after))
    if _INTROSPECTION.search(source):
        return True
    functions = {name for change in fix for name in _defined_in(_text(change.before), outermost=True)}
    if functions & {*re.findall(r"(\w+)\.toString\(\)", source), *re.findall(r"String\((?:\w+\.)?(\w+)\)", source)}:
        return True
    # For Python the decoy decides: a test may well name a script to run it, and then read what it wrote.
    names = [PurePosixPath(change.path).name for change in fix if not change.path.endswith(".py")]
    lines = (line for line in source.split("\n") if _READING.search(line) or not _IMPORT_LINE.search(line))
    return bool(_READING.search(source)) and any(name in line for line in lines for name in names)


def decoy_of(fix: Sequence[FileChange]) -> list[FileChange]:
    """Files that read as fixed and do not run as fixed. A test that passes on them does not depend on the fix.

    Python, Go and Rust run their old code, from where no search of the file's text finds it. A script ends by
    throwing. Other languages have no decoy.
    """
    return [file for change in fix if change.after is not None for file in _decoy_files(change, change.after)]


def _decoy_files(change: FileChange, fixed: bytes) -> list[FileChange]:
    path = PurePosixPath(change.path)
    old = FileChange(str(path.with_name(f"unfixed-{path.name}")), None, change.before)
    if path.suffix == ".py":
        run_old = f"exec(compile(bytes.fromhex('{(change.before or b'').hex()}'), __file__, 'exec'))"
        new = [f" {line}" for line in _text(fixed).split("\n") if not line.startswith("from __future__")]
        return [replace(change, after="\n".join([run_old, "if False:", " pass", *new]).encode())]
    if path.suffix == ".go":
        return [replace(change, after=b"//go:build ignore\n\n" + fixed), old]
    if path.suffix == ".rs" and change.before:
        comments = b"".join(b"// " + line for line in fixed.splitlines(keepends=True))
        included = replace(old, after=_RUST_FILE_HEADER.sub(b"// ", change.before))
        return [replace(change, after=f'include!("unfixed-{path.name}");\n'.encode() + comments), included]
    return [replace(change, after=fixed + b"\n;throw 0;\n")] if path.suffix in _SCRIPT_SUFFIXES else []


def _defined_in(source: str, *, outermost: bool = False) -> set[str]:
    """The names that a source defines. Methods are not `outermost`, since adding one can be a real fix."""
    text = re.sub(r"(?m)^[ \t].*", "", source) if outermost else re.sub(r"(?m)^[ \t]+", "", source)
    return {name for names in _DEFINITION.findall(text) for name in names if name}


def _without_prose(string: re.Match[str]) -> str:
    """A string, unless it is several words, such as a test's title. One word may be a name that is looked up."""
    return "" if " " in string[0] else string[0]


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")
