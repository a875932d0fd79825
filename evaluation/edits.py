"""What differs between two versions of a source file, once layout, comments and imports are set aside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from workspace.roles import family_of

_HASH_COMMENTS = ("py", "rb", "sh", "pl", "r", "jl", "ex", "nim", "tf")
_DASH_COMMENTS = ("lua", "hs", "sql")
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_LONG_STRING = r"""(?s:\"\"\".*?\"\"\"|'''.*?''')"""  # most are docstrings, so all count as comments
_BLOCK_COMMENT = r"(?s:/\*.*?\*/)"
_IMPORT = re.compile(r"(?:import|from \S+(?: \S+)* import|(?:pub )?use|using(?! \(| var)|require|# include|package) ")
_INLINE_TESTS = re.compile(r"^#\[cfg\(.*\btest\b.*\)\]\s*mod \w+ \{", re.MULTILINE)  # Rust keeps them at the end
_WORD = re.compile(r"[A-Za-z]{2}")
_MOST_COMPARED = 4_000_000  # pairs of tokens; a larger block counts as rewritten whole


class Token(NamedTuple):
    """A word, a string or a sign."""

    text: str
    line: int
    position: int  # among the tokens of its line

    @property
    def is_prose(self) -> bool:
        """Whether it is a string of several words, such as a message."""
        return self.text[0] in "\"'`" and sum(map(bool, map(_WORD.search, self.text.split()))) >= 3


@dataclass(frozen=True)
class Edit:
    """One run of tokens that was replaced, removed or inserted."""

    removed: Sequence[Token]
    added: Sequence[Token]
    beside: Sequence[Token]  # the old tokens next to an insertion, if it was made within a line

    @property
    def touched(self) -> Sequence[Token]:
        """The old tokens that this edit corrects. There are none if it only adds whole lines."""
        return self.removed or self.beside


def edits_between(path: str, old: str, new: str) -> list[Edit]:
    """The edits that turn one version of a file into the other. Rewrapping a statement is none."""
    before, after = _code_lines(path, old), _code_lines(path, new)
    texts = [[tuple(token.text for token in line) for line in lines] for lines in (before, after)]
    edits = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, texts[0], texts[1]).get_opcodes():
        if kind != "equal":
            removed = [token for line in before[start:end] for token in line]
            added = [token for line in after[new_start:new_end] for token in line]
            edits += _edits_in_block(removed, added)
    return edits


def _edits_in_block(old: Sequence[Token], new: Sequence[Token]) -> list[Edit]:
    if len(old) * len(new) > _MOST_COMPARED:
        return [Edit(old, new, ())]
    matcher = SequenceMatcher(None, [token.text for token in old], [token.text for token in new], autojunk=False)
    edits = []
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        beside = []
        if start and new_start and new_end > new_start and new[new_start - 1].line == new[new_start].line:
            beside.append(old[start - 1])
        if end < len(old) and new_start < new_end < len(new) and new[new_end].line == new[new_end - 1].line:
            beside.append(old[end])
        edits.append(Edit(old[start:end], new[new_start:new_end], beside))
    return edits


def _code_lines(path: str, text: str) -> list[list[Token]]:
    """The tokens of each line that holds code."""
    code = _INLINE_TESTS.split(text, maxsplit=1)[0]
    found = []
    line = 1
    for match in _lexer(family_of(path)).finditer(code):
        if match["token"]:
            found.append((line, match["token"]))
        line += match[0].count("\n")
    lines = []
    for number, group in groupby(found, key=lambda each: each[0]):
        words = [word for _, word in group]
        if not _IMPORT.match(" ".join(words)):
            lines.append([Token(_normalised(word), number, position) for position, word in enumerate(words)])
    return lines


def _lexer(family: str | None) -> re.Pattern[str]:
    """A rough lexer, which serves every language alike. Commas and semicolons are left out, as formatters add them."""
    if family in _HASH_COMMENTS:
        comment = rf"#.*|{_LONG_STRING}"
    elif family in _DASH_COMMENTS:
        comment = r"--.*"
    else:
        comment = rf"//.*|{_BLOCK_COMMENT}"
    string = _STRING.partition("|'")[0] if family == "rs" else _STRING  # there, a lone quote starts a lifetime
    return re.compile(rf"\n|{comment}|(?P<token>{string}|`[^`\n]*`|\w+|[^\s,;])")


def _normalised(word: str) -> str:
    """The token with one kind of quotes."""
    return f'"{word[1:-1]}"' if len(word) > 1 and word[0] == "'" else word
