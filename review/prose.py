"""Telling what a file says from what it does."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import PurePath

_DOCUMENT_ENDINGS = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt")
_TEXT_THAT_RUNS = re.compile(r"CMakeLists|requirements|constraints")
_COMMENT_OPENINGS = ("# ", "//", "/*", "* ", "-- ", "<!--", '"""', "'''")
_SENTENCE = re.compile(r"[A-Z][a-z]+,?(?: [\w'`,-]+){2,}\.")


def is_document(path: str) -> bool:
    """Whether a file is written for people alone."""
    file = PurePath(path)
    return file.suffix.lower() in _DOCUMENT_ENDINGS and not _TEXT_THAT_RUNS.search(file.stem)


def comments_in(path: str, lines: Mapping[int, str]) -> dict[int, str]:
    """The comments and docstrings among some of a file's lines, by number. This blocks."""
    comments = dict(_lexed_comments(path, lines))
    # A lexer cannot tell where a hunk begins inside a comment, and some languages have none.
    for number, line in lines.items():
        if line.lstrip().startswith(_COMMENT_OPENINGS) or _SENTENCE.fullmatch(line.strip()):
            comments[number] = line
    return comments


def _lexed_comments(path: str, lines: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    from pygments.lexers import find_lexer_class_for_filename  # not at start-up
    from pygments.token import Comment, String

    lexer = find_lexer_class_for_filename(PurePath(path).name)
    if lexer is None:
        return
    for _, run in groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        kept = []
        for _, kind, text in lexer().get_tokens_unprocessed("".join(f"{lines[number]}\n" for number in numbers)):
            is_directive = kind in Comment.Preproc or kind in Comment.PreprocFile
            is_prose = kind in String.Doc or (kind in Comment and not is_directive)
            kept.append(text if is_prose else "\n" * text.count("\n"))
        yield from zip(numbers, "".join(kept).split("\n"), strict=False)
