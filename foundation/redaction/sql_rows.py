"""Secrets in the rows of an INSERT statement, which the names of their columns give away."""

import re
from collections.abc import Iterator, Sequence

from foundation.redaction import literals
from foundation.redaction.names import SecretName, secret_name
from foundation.redaction.source import Source, Span

_HEAD = re.compile(r"into\s{1,80}[^\s(]{1,200}\s{0,80}\(([^()]{1,2000})\)\s{0,80}values\s{0,80}(?=\()")
_TOKEN = re.compile(r"'(?:[^'\\\n]|\\.|'')*+'|[(),;]")
_NEXT_ROW = re.compile(r"\s{0,80}[+-]?\s{0,80},[\s+-]{0,80}(?=\()")  # the marks are a diff's


def find(source: Source) -> Iterator[Span]:
    """The secrets that are inserted into a column such as `password`."""
    position = 0
    while head := _HEAD.search(source.lower, position):
        columns = source.text[slice(*head.span(1))].split(",")
        names = [secret_name(column.strip(' \t\r\n+-"`[]\\')) for column in columns]
        position = head.end()
        while any(names):
            spans, position = _row(source, position, names)
            yield from spans
            next_row = _NEXT_ROW.match(source.text, position)
            if not next_row:
                break
            position = next_row.end()


def _row(source: Source, position: int, names: Sequence[SecretName | None]) -> tuple[list[Span], int]:
    """The secrets in the row that starts here, and where it ends."""
    spans: list[Span] = []
    unread = dict(enumerate(names))  # only a column's first string counts, as in crypt('x', gen_salt('bf'))
    depth = 0
    column = 0
    for token in _TOKEN.finditer(source.text, position):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 or token[0] == ";":
            return spans, token.end()
        if token[0] == "," and depth == 1:
            column += 1
        elif token[0].startswith("'") and (name := unread.pop(column, None)):
            spans += literals.quoted(source, token.start(), name.outside_code())
    return spans, len(source.text)
