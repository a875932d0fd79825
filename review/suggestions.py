"""A finding's `suggestion`: the exact replacement for its lines, which is kept only if it applies."""

import re
from collections.abc import Sequence
from dataclasses import replace

from foundation.redaction import MASK
from review.citations import CitationChecker
from review.finding import Finding
from review.quotes import MARKED_PREFIX, NUMBER_PREFIX
from workspace.notebooks import is_notebook

_ANY_MASK = MASK.removesuffix("]")  # a diff's masks have words before the bracket
_FENCED = re.compile(r"\s*```[\w+-]*\n(.*)\n\s*```\s*", re.DOTALL)
# "Use a set." or "Wrap `f` in a try", but not the declaration `String name = null;`.
_SENTENCE = re.compile(r"[A-Z][a-z]+,? (?!\w+ ?[=(;]).*[^;{,(]|[A-Z][a-z]+ .*\w\)?\.")
_BARE_WORDS = re.compile(r"[a-z]+(?: [\w'`.,-]+){2,}")
_STATEMENT_WORDS = ("return", "raise", "throw", "import", "from", "assert", "yield", "await", "del", "export", "echo")
_PLACEHOLDER = re.compile(r"\W*(?:|none|null|n/a)\W*", re.IGNORECASE)
_ELIDING_COMMENT = re.compile(r"(?://|#|/\*|<!--) ?(?:\.\.\.|…)")


def check_suggestion(finding: Finding, code: CitationChecker) -> Finding:
    """The finding, whose citation has been checked, with its suggestion kept only if it applies to that code.

    Some models give their advice in words under this key. That becomes part of `fix`.
    """
    offered = finding.suggestion
    without = replace(finding, suggestion="")
    if not offered or (_PLACEHOLDER.fullmatch(offered) and offered.strip() not in ")]};"):
        return without
    if _is_prose(offered) and not _is_prose(finding.quote):
        return replace(without, fix="\n".join(filter(None, dict.fromkeys([finding.fix, offered.strip()]))))
    replaced = code.whole_lines(finding)
    old = list(replaced.values())
    new = _indented_like(old, _code_lines(offered)) if old else []
    is_diff = any(map(MARKED_PREFIX.match, offered.split("\n")))
    is_json = is_notebook(finding.file)  # on the disk, its lines are not the code that was shown
    if is_diff or is_json or not _applies(old, new):
        return replace(without, fix=finding.fix or offered.strip())
    return replace(finding, line=min(replaced), end_line=max(replaced), suggestion="\n".join(new))


def _is_prose(text: str) -> bool:
    """Whether a text opens like a sentence, and not like code."""
    first_line = text.strip().partition("\n")[0].strip()
    is_statement = first_line.partition(" ")[0] in _STATEMENT_WORDS
    return bool(_SENTENCE.fullmatch(first_line) or (_BARE_WORDS.fullmatch(first_line) and not is_statement))


def _code_lines(suggestion: str) -> list[str]:
    """A suggestion's lines, without a fence or line numbers around them."""
    text = suggestion.replace("\r\n", "\n")
    fenced = _FENCED.fullmatch(text)
    lines = (fenced[1] if fenced else text).strip("\n").split("\n")
    if all(NUMBER_PREFIX.match(line) for line in lines):
        return [NUMBER_PREFIX.sub("", line) for line in lines]
    return lines


def _indented_like(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Put back the indentation that a model left off the first line, or off them all."""
    margin = _indentation(old[0])
    if _indentation(new[0]) or not margin:
        return list(new)
    depths = [len(_indentation(line)) for line in new[1:] if line.strip()]
    opens_block = new[0].rstrip().endswith((":", "{", "(", "["))
    shallowest = min(len(_indentation(line)) for line in old if line.strip())
    if depths and (min(depths) < shallowest or (opens_block and depths[0] <= len(margin))):
        return [margin + line if line.strip() else line for line in new]
    return [margin + new[0], *new[1:]]


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _applies(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether the new lines differ from the old, and are complete code."""
    if [line.rstrip() for line in old] == [line.rstrip() for line in new]:
        return False
    added = "\n".join(line for line in new if line not in old)
    return _ANY_MASK not in "\n".join(new) and not _ELIDING_COMMENT.search(added)
