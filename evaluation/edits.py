"""What differs between two versions of a source file, once layout, comments and imports are set aside."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from workspace.roles import family_of

_HASH_COMMENTS = ("py", "rb", "sh", "pl", "r", "jl", "ex", "nim", "tf")
_DASH_COMMENTS = ("lua", "hs", "sql")
_BACKTICK_STRINGS = ("go", "js")
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_LONG_STRING = r"""(?s:\"\"\".*?\"\"\"|'''.*?''')"""  # most are docstrings, so all count as comments
_LONG_BACKTICKS = r"`[^`\n]*\n[^`]*`"  # most are help and other prose
_BLOCK_COMMENT = r"(?s:/\*.*?\*/)"
_IMPORT = re.compile(
    r"(?:import|from \S+(?: \S+)* import|(?:pub )?use|using(?! \(| var)|# include|package) "
    r'|(?:(?:var|let|const) [^=]+= )?require (?:\( )?"'
)
_INLINE_TESTS = re.compile(r"^#\[cfg\(.*\btest\b.*\)\]\s*mod \w+ \{", re.MULTILINE)  # Rust keeps them at the end
_WORD = re.compile(r"[A-Za-z]{2}")
_VERSION = re.compile(r'"v?\d+\.\d+\.\d+(?:[-+.]?[a-z][\w.]*)?"')
_MOST_COMPARED = 4_000_000  # pairs of tokens; a larger block counts as rewritten whole


class Token(NamedTuple):
    """A word, a string or a sign."""

    text: str
    line: int
    position: int  # among the tokens of its line
    is_moved: bool  # its whole line was taken from one place in the file, and put in another

    @property
    def is_prose(self) -> bool:
        """Whether it is a string of several words, such as a message."""
        return self.text[0] in "\"'`" and sum(map(bool, map(_WORD.search, self.text.split()))) >= 3

    @property
    def is_version(self) -> bool:
        """Whether it is a string such as "1.4.2"."""
        return bool(_VERSION.fullmatch(self.text))


class _Line(NamedTuple):
    number: int
    words: tuple[str, ...]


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
    matcher = SequenceMatcher(None, [line.words for line in before], [line.words for line in after])
    blocks = [
        (before[start:end], after[new_start:new_end])
        for kind, start, end, new_start, new_end in matcher.get_opcodes()
        if kind != "equal"
    ]
    gone = {line.words for removed, _ in blocks for line in removed}
    moved = gone.intersection(line.words for _, added in blocks for line in added)
    pairs = [(_tokens(removed, moved), _tokens(added, moved)) for removed, added in blocks]
    return [edit for removed, added in pairs for edit in _edits_in_block(removed, added)]


def _tokens(lines: Sequence[_Line], moved: Container[tuple[str, ...]]) -> list[Token]:
    return [
        Token(word, number, position, words in moved) for number, words in lines for position, word in enumerate(words)
    ]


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


def _code_lines(path: str, text: str) -> list[_Line]:
    """The lines that hold code."""
    code = _INLINE_TESTS.split(text, maxsplit=1)[0]
    words: defaultdict[int, list[str]] = defaultdict(list)
    line = 1
    for passed_over, word in _lexer(family_of(path)).findall(code):
        if word:
            words[line].append(f'"{word[1:-1]}"' if word[0] == "'" else word)  # one kind of quotes
        else:
            line += passed_over.count("\n")
    return [_Line(number, tuple(each)) for number, each in words.items() if not _IMPORT.match(" ".join(each))]


def _lexer(family: str | None) -> re.Pattern[str]:
    """A rough lexer, which serves every language alike. Commas and semicolons are left out, as formatters add them."""
    if family in _HASH_COMMENTS:
        comment = rf"#.*|{_LONG_STRING}"
    elif family in _DASH_COMMENTS:
        comment = r"--.*"
    elif family in _BACKTICK_STRINGS:
        comment = rf"//.*|{_BLOCK_COMMENT}|{_LONG_BACKTICKS}"
    else:
        comment = rf"//.*|{_BLOCK_COMMENT}"
    string = _STRING.partition("|'")[0] if family == "rs" else _STRING  # there, a lone quote starts a lifetime
    return re.compile(rf"(\n|{comment})|({string}|`[^`\n]*`|\w+|[^\s,;])")
