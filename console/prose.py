"""A model's words as HTML, with only as much Markdown as cannot be mistaken for code.

Models often leave code and paths unfenced, and full Markdown would read `__init__.py` as `init.py`. So underscores,
lone asterisks, backslashes, list marks and indentation all stay as they were written.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from markupsafe import Markup, escape

from foundation.text import well_formed

_MOST_CHARS = 200_000  # parsing more would hold up a worker for seconds
_BLOCKS = MarkdownIt("zero").enable(["fence", "table"]).disable("inline")
_LANGUAGE = re.compile(r"[\w+#.-]*")
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")
_CODE_LINE = re.compile(r"^(?: {4}|\t|@@ |>>> )|[{}]$|\);$")
_INLINE = re.compile(
    r"""
    (?<!`) (?P<ticks>`{1,3}) (?P<code>[^`\n]{1,500}) (?P=ticks) (?!`)
    | (?<![^\s(]) \[ (?P<label>[^\[\]\n]{1,200}) \] \( (?P<address>(?i:https?)://[^\s()]{1,2000}) \)
    | (?<!\S) \*\* (?P<bold>[\w`"] (?:[^*=;{}\n]{0,200}[^*=;{}\s])?) \*\* (?![^\s.,:!?])
    | ^ (?P<hashes>\#{2,6}\ ) (?P<heading>.+)
    """,
    re.VERBOSE | re.MULTILINE,
)


class _Block(NamedTuple):
    kind: Literal["prose", "unfenced", "fence", "table"]
    node: SyntaxTreeNode
    start: int  # its lines in the text
    end: int


def prose_to_html(text: str) -> Markup:
    """Show fences, tables, code spans, bold words and links to web pages as such, and all else as it was written."""
    if len(text) > _MOST_CHARS:
        return _verbatim(text)
    lines = re.split(r"\r\n?|\n", well_formed(text))
    return Markup("").join(_to_html(block, "\n".join(lines[block.start : block.end])) for block in _blocks(lines))


def _blocks(lines: Sequence[str]) -> list[_Block]:
    """The text's blocks. Unfenced code that has blank lines in it is one."""
    blocks: list[_Block] = []
    for node in SyntaxTreeNode(_BLOCKS.parse("\n".join(lines))).children:
        assert node.map
        start, end = node.map
        kind = _kind_of(node, lines[start:end])
        if kind == "unfenced" and blocks and blocks[-1].kind == "unfenced":
            start = blocks.pop().start
        blocks.append(_Block(kind, node, start, end))
    return blocks


def _kind_of(node: SyntaxTreeNode, lines: Sequence[str]) -> Literal["prose", "unfenced", "fence", "table"]:
    if node.type == "fence":  # Python's tracebacks underline with tildes
        return "fence" if "`" in node.markup and _LANGUAGE.fullmatch(node.info.strip()) else "unfenced"
    if node.type == "table":  # a cell with a `|` in its code would cost the row its last cell
        return "table" if len({line.count("|") - line.count("\\|") for line in lines}) == 1 else "unfenced"
    before_list = list(takewhile(lambda line: not _LIST_ITEM.match(line), lines))
    is_nested = not lines[0].startswith(" ") and any(line.startswith("  ") for line in before_list)
    has_code = before_list and any(_CODE_LINE.search(line) and not _LIST_ITEM.match(line) for line in lines)
    return "unfenced" if is_nested or has_code else "prose"


def _to_html(block: _Block, source: str) -> Markup:
    match block.kind:
        case "prose":
            return Markup("<p>{}</p>").format(_inline(source))
        case "unfenced":
            return _verbatim(source)
        case "fence":
            return _verbatim(block.node.content.removesuffix("\n"))
        case "table":
            return Markup("<table>{}</table>").format(Markup("").join(_rows(block.node)))


def _verbatim(text: str) -> Markup:
    return Markup("<pre><code>{}</code></pre>").format(text)


def _rows(table: SyntaxTreeNode) -> Iterator[Markup]:
    for row in (row for section in table.children for row in section.children):
        cells = (Markup("<{0}>{1}</{0}>").format(cell.tag, _inline(cell.children[0].content)) for cell in row.children)
        yield Markup("<tr>{}</tr>").format(Markup("").join(cells))


def _inline(text: str) -> Markup:
    parts = []
    position = 0
    for found in _INLINE.finditer(text):
        parts += [escape(text[position : found.start()]), _marked_up(found)]
        position = found.end()
    return Markup("").join([*parts, text[position:]])


def _marked_up(found: re.Match[str]) -> Markup:
    """Backticks and hashes are only dimmed, since they may be a shell's or a comment's."""
    if found["code"]:
        mark = Markup('<span class="mark">{}</span>').format(found["ticks"])
        return Markup("{0}<code>{1}</code>{0}").format(mark, found["code"])
    if found["address"]:
        link = Markup('<a href="{0}" title="{0}" rel="noreferrer nofollow">{1}</a>')
        return link.format(found["address"], found["label"])
    if found["bold"]:
        return Markup("<strong>{}</strong>").format(_inline(found["bold"]))
    return Markup('<span class="mark">{}</span><b>{}</b>').format(found["hashes"], _inline(found["heading"]))
