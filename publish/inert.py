"""Markdown from a model, rewritten so that a forge shows it and does nothing else.

A forge acts on a comment: it notifies people, links and closes issues, runs slash commands and loads images. So the
text is parsed, and only paragraphs, lists, emphasis and code are written back. All else becomes literal text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from foundation.text import with_controls_spelled, without_workflow_commands
from publish.wording import fenced

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A backslash would not do: forges look for references in the text that is left after Markdown has been rendered.
_BREAK = "\N{ZERO WIDTH SPACE}"
_REFERENCE = re.compile(r"[@#](?=\S|\Z)|[!&%$](?=[*_]*\d)|\bGH-(?=\d)", re.IGNORECASE)
_COMMAND = re.compile(r"^([ \t]*)(?=/[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)
_MARKER = re.compile(r"(<!--\s*)(?=confer)", re.IGNORECASE)
_ADDRESS = re.compile(r"((?:\b[a-z][a-z0-9+.-]{0,20}://|\bwww\.)[^\s<>)]*[^\s<>).,;:])", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\\*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^(?:#|[-=+](?=[-=\s]|$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&grave;"})
# Others are dropped, since a forge draws `mermaid` or `plantuml`, and offers to commit a `suggestion`.
_LANGUAGES = re.compile(
    r"bash|c|cpp|csharp|css|diff|go|html|java|javascript|js|json|jsx|kotlin|php|py|python|ruby|rust|scala|sh|sql|swift"
    r"|toml|ts|tsx|typescript|xml|yaml"
)


def inert(markdown: str) -> str:
    """Blocks of Markdown that say the same, and set nothing off."""
    return _without_commands("".join(_blocks(_parser().parse(with_controls_spelled(markdown)))).rstrip())


def inert_line(markdown: str) -> str:
    """The same for a title or a name, which stays on one line."""
    [line] = _parser().parseInline(with_controls_spelled(" ".join(markdown.split())))
    return _without_commands(_inline(line.children or ()))


def code_span(text: str) -> str:
    """Text as inline code, which nothing in it can end."""
    text = with_controls_spelled(text).replace("\n", " ")
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text or not text else ""
    return _without_commands(f"{ticks}{pad}{text}{pad}{ticks}")


def is_inert_code(code: str) -> bool:
    """Whether code can be posted exactly as it is. Bots, and older GitLabs, find commands inside a code block too."""
    return _without_commands(with_controls_spelled(code)) == code


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["list", "fence", "code", "backticks", "emphasis", "newline"])


def _without_commands(text: str) -> str:
    for command in (_COMMAND, _MARKER):
        text = command.sub(rf"\1{_BREAK}", text)
    return without_workflow_commands(text)  # a report may be printed in a job's log


def _blocks(tokens: Sequence["Token"]) -> Iterator[str]:
    """Yield each block and the gap after it. Nested lists and code move to the margin, where all parsers agree."""
    bullet = ""
    for token in tokens:
        if token.type == "list_item_open":
            bullet = f"{token.info}. " if token.info else "- "
        elif token.type == "inline":
            yield f"{bullet}{_inline(token.children or ())}\n\n"
            bullet = ""
        elif token.type in ("fence", "code_block"):
            language = token.info.strip().lower()
            yield fenced(token.content.removesuffix("\n"), language if _LANGUAGES.fullmatch(language) else "") + "\n\n"


def _inline(tokens: Sequence["Token"]) -> str:
    """A paragraph on one line, since a line break could start a block of another kind."""
    text = ""
    for token in tokens:
        for piece in _pieces(token):
            text += f" {piece}" if text.endswith("`") and piece.startswith("`") else piece
    return text


def _pieces(token: "Token") -> Iterator[str]:
    if token.type == "code_inline":
        yield code_span(token.content)
    elif token.type == "text":
        for position, piece in enumerate(_ADDRESS.split(token.content)):
            yield code_span(piece) if position % 2 else _escaped(piece)
    else:
        yield token.markup or " "


def _escaped(text: str) -> str:
    text = _REFERENCE.sub(rf"\g<0>{_BREAK}", text)
    return _PUNCTUATION.sub(r"\\\g<0>", text).translate(_ENTITIES)
