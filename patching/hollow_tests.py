"""Recognising a test that fails before a fix and passes after it, and yet shows no fault.

These are heuristics against a model's shortcuts. They are no defence against a test that is written to deceive.
"""

import ast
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
_ABSENT_NAME = re.compile(r"(?:has no attribute|unexpected keyword argument) '(\w+)'|(\w+)\)? is not a function")
_INTROSPECTION = re.compile(
    r"\bgetsource(?:lines)?\(|\.__code__\b|\bdis\.(?:dis|get_instructions|Bytecode)\("
    r"|\?raw['\"]|\bFunction\.prototype\.toString\b|\.prototype\.\w+\.toString\(\)|\bgo/parser\b"
)
_AS_STRING = re.compile(r"""(\w+)\.toString\(\)|String\((?:\w+\.)?(\w+)\)|`\$\{(?:\w+\.)?(\w+)\}`|(\w+) \+ (?:""|'')""")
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


def name_from_fix(test: FileChange, fix: Sequence[FileChange], failures: Sequence[CaseResult] = ()) -> str:
    """A name that the test uses and that only the fix defines, if there is one.

    A method or parameter counts only if the test's `failures` miss it, since other objects may have one of that name.
    """
    source = _COMMENT.sub("", _text(test.after))
    used = _words(_STRING.sub(_without_prose, source)) - _defined_in(source)
    known = {word for change in fix for word in _words(_text(change.before))}
    added = {name for change in fix for name in _defined_in(_text(change.after), outermost=True)}
    absent = {name for case in failures for name in _matches(_ABSENT_NAME, case.detail)}
    added |= {name for change in fix for name in absent & _words(_text(change.after))}
    return min((used & added) - known, default="")


def reads_source(test: FileChange, fix: Sequence[FileChange]) -> bool:
    """Whether a test's own text shows that it looks at the text of the code that is fixed."""
    source = _COMMENT.sub("", _text(test.after))
    if _INTROSPECTION.search(source):
        return True
    functions = {name for change in fix for name in _defined_in(_text(change.before), outermost=True)}
    if functions & _matches(_AS_STRING, source):
        return True
    modules = [PurePosixPath(change.path) for change in fix if change.path.endswith(".py")]
    if any(_names_module(file, module) for file in _files_read_by_python(test) for module in modules):
        return True
    names = [PurePosixPath(change.path).name for change in fix if not change.path.endswith(".py")]
    lines = (line for line in source.split("\n") if _READING.search(line) or not _IMPORT_LINE.search(line))
    return bool(_READING.search(source)) and any(name in line for line in lines for name in names)


def _files_read_by_python(test: FileChange) -> list[str]:
    """The expression for each file that a Python test reads, followed by the values of the variables in it.

    That a test names a script is not enough: it may run that, and then read what it wrote.
    """
    try:
        nodes = list(ast.walk(ast.parse(test.after or b"")))
    except (SyntaxError, ValueError, RecursionError):
        return []
    values = {ast.unparse(node.targets[0]): ast.unparse(node.value) for node in nodes if isinstance(node, ast.Assign)}
    files = []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("open", "read_text", "read_bytes"):
            files.append(ast.unparse(call.func.value))
        if ast.unparse(call.func).rpartition(".")[2] in ("open", "getline", "getlines"):
            files += map(ast.unparse, call.args[:1])
    return [" ".join([file, *(values[name] for name in _words(file) & values.keys())]) for file in files]


def _names_module(expression: str, module: PurePosixPath) -> bool:
    """Whether an expression gives a module's own file, and not one beside it or a temporary one of that name."""
    if re.search(r"\btmp|\btemp(?:file|dir|_)", expression):
        return False
    is_named = re.search(rf"['/]{re.escape(module.name)}'", expression)
    is_asked_for = re.search(r"\w\.__file__|getsourcefile|getfile", expression)
    return bool(is_named or (is_asked_for and not re.search(r"parent|dirname|with_", expression)))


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
    """The names that a source defines. Methods are not `outermost`."""
    text = re.sub(r"(?m)^[ \t].*", "", source) if outermost else re.sub(r"(?m)^[ \t]+", "", source)
    return _matches(_DEFINITION, text)


def _matches(pattern: re.Pattern[str], text: str) -> set[str]:
    """What any of a pattern's groups match."""
    return {name for names in pattern.findall(text) for name in names if name}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _without_prose(string: re.Match[str]) -> str:
    """A string, unless it is several words, such as a test's title. One word may be a name that is looked up."""
    return "" if " " in string[0] else string[0]


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")
