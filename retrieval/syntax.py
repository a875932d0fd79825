"""A file cut into units: whole functions where there is a grammar, and paragraphs between them and elsewhere."""

import importlib
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from conf.limits import MIB
from workspace.languages import Language, language_of

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

_NAME_FIELDS = ("name", "declarator", "left", "property", "key", "pattern", "type")
_NAMES = ("identifier", "_name", "name", "constant", "word", "init", "deinit")  # how the type of a name's node ends
# Nodes whose first child is the name, without a field that says so.
_WRAPPERS = (
    *("reference_declarator", "parenthesized_declarator", "variable_declaration", "const_element"),
    *("user_type", "pattern"),
)
_PREAMBLE = ("@", "#[", "//", "/*", "*", "# ", "template")  # what belongs to the definition below it
_LONG_FUNCTION = 200  # lines; beyond this, the functions inside it become the units
_PARAGRAPH = 40
_DEPTH = 24
_PARSED_CHARS = 2 * MIB  # a syntax tree takes many times its text's memory
_MINIFIED = 300  # characters in an average line


class Unit(NamedTuple):
    """A run of lines that is ranked and sent as one: a function, a type's head or a paragraph."""

    start: int
    end: int
    name: str = ""  # of the function, or of the type that begins here
    owner: str = ""  # the type around it

    @property
    def title(self) -> str:
        return ".".join(filter(None, (self.owner, self.name)))


class Structure(NamedTuple):
    """A file's units, and the names that it defines."""

    units: list[Unit]  # in order, never overlapping
    definitions: list[tuple[str, int]]  # each name with its line


def is_minified(text: str) -> bool:
    return len(text) > _MINIFIED * (text.count("\n") + 10)


def split_into_units(path: str, text: str, *, parse: bool = True) -> Structure:
    """Cut a file into units. Without `parse`, or without a grammar, they are all paragraphs."""
    lines = text.removesuffix("\n").split("\n")
    language = language_of(path) or Language("", "")
    found = _Definitions(lines, language)
    if parse and language.grammar and len(text) <= _PARSED_CHARS and not is_minified(text):
        from tree_sitter import Parser

        found.visit(Parser(_grammar(language.grammar)).parse(text.encode("utf-8", "replace")).root_node, "", 0)
    units: list[Unit] = []
    done = 0
    for unit in sorted(found.units, key=lambda unit: (unit.start, -unit.end)):
        start = max(unit.start, done + 1)
        end = min(unit.end, len(lines))
        if start > end:
            continue  # it shares its line with the one before
        units += [*_paragraphs(lines, done + 1, start - 1), unit._replace(start=start, end=end)]
        done = end
    return Structure([*units, *_paragraphs(lines, done + 1, len(lines))], found.names)


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    package, _, function = name.partition(":")
    return tree_sitter.Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function or "language")())


class _Definitions:
    def __init__(self, lines: list[str], language: Language) -> None:
        self._lines = lines
        self._literals = set(language.literals.split())
        self._functions = set(language.functions.split()) | self._literals
        self._types = set(language.types.split())
        self._values = set(language.values.split())
        self.units: list[Unit] = []
        self.names: list[tuple[str, int]] = []

    def visit(self, parent: "Node", owner: str, depth: int) -> None:
        for node in parent.named_children if depth < _DEPTH else ():
            kind = node.type
            if kind in self._functions:
                self._function(node, parent, owner, depth)
            elif kind in self._types and _defines_type(node):
                self._define(node, _name(node).rpartition("::")[2], owner, depth, members=True)
            else:
                if kind in self._values:
                    self._value(node, owner)
                if node.named_child_count and kind != "string":
                    self.visit(node, owner, depth + 1)

    def _value(self, node: "Node", owner: str) -> None:
        """Note a variable outside any type, or a type's constant. A mere import defines nothing."""
        name = _name(node)
        if (not owner or name[:1].isupper()) and b"require(" not in (node.text or b"")[:200]:
            self.names.append((name, node.start_point[0] + 1))

    def _function(self, node: "Node", parent: "Node", owner: str, depth: int) -> None:
        name = (_name(parent) if node.type in self._literals else "") or _name(node)
        if receiver := node.child_by_field_name("receiver"):  # Go
            owner = _text(receiver).strip("()").split("[")[0].replace("*", " ").strip().rpartition(" ")[2]
        scope, _, name = name.rpartition("::")  # C++
        if name or node.end_point[0] - node.start_point[0] > 1:
            self._define(node, name, scope.rpartition("::")[2] or owner, depth, members=False)

    def _define(self, node: "Node", name: str, owner: str, depth: int, *, members: bool) -> None:
        start = node.start_point[0] + 1
        end = node.end_point[0] + bool(node.end_point[1])
        if node.type != "impl_item":
            self.names.append((name, start))
        if node.parent and node.parent.type == "decorated_definition":
            start = node.parent.start_point[0] + 1
        while start > 1 and self._lines[start - 2].lstrip().startswith(_PREAMBLE):
            start -= 1
        before = len(self.units)
        long = end - start > (_LONG_FUNCTION if name else _PARAGRAPH)  # without a name: a suite of tests, say
        if members or (long and node.type != "function_definition"):
            self.visit(node, name if members else owner, depth + 1)
        if inner := self.units[before:]:
            end = min(unit.start for unit in inner) - 1  # the unit is only its head
            while end > start and not self._lines[end - 1].strip():
                end -= 1
        self.units.append(Unit(start, end, name, owner))


def _defines_type(node: "Node") -> bool:
    """Whether a node defines a named type.

    In C, `struct s` may only refer to a type, and `struct { ... }` is named by what surrounds it.
    """
    return not node.type.endswith("_specifier") or all(map(node.child_by_field_name, ("name", "body")))


def _name(node: "Node") -> str:
    for _ in range(_DEPTH):
        if node.type.endswith(_NAMES):
            return _text(node)[:100].rstrip("?!")  # Ruby's `empty?` is searched for as a word
        inner = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        if inner is None and node.type in _WRAPPERS:
            inner = next(iter(node.named_children), None)
        if inner is None:
            break
        node = inner
    return ""


def _text(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _paragraphs(lines: list[str], start: int, last: int) -> Iterator[Unit]:
    """Runs of lines that end, where they can, before an unindented line that follows a blank one."""
    while start <= last:
        if not lines[start - 1].strip(" \t\f});"):
            start += 1
            continue
        end = min(start + _PARAGRAPH - 1, last)
        if end < last:
            blanks = [n for n in range(end, start + _PARAGRAPH // 4, -1) if not lines[n - 1].strip()]
            end = min(blanks, key=lambda n: len(lines[n]) - len(lines[n].lstrip()), default=end)
        while end > start and not lines[end - 1].strip():
            end -= 1
        yield Unit(start, end)
        start = end + 1
