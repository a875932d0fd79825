"""Keeping secrets out of diffs: each side is masked as the file that it is, and a credential file's lines go whole."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os.path import commonprefix
from typing import NamedTuple

from foundation.redaction import MASK, redact
from workspace.diffs.parser import DiffLine, FileDiff, Hunk, LineKind, parse_diff
from workspace.file_access import is_credential_path
from workspace.roles import family_of

CHANGED_MASK = "[REDACTED: a new value]"

# A hunk can show the middle of a key without the armour that redaction knows it by.
_KEY_LINE = re.compile(r"^([ \t\"']*)[A-Za-z0-9+/=]{40,}")
_MOST_NESTED = 3  # diffs of patches of patches; each level multiplies the work

_Mask = Callable[[str], tuple[str, int]]


class MaskedDiff(NamedTuple):
    """A diff whose secrets are masked."""

    diff: FileDiff
    secrets: int  # how many were masked


def is_credential_diff(diff: FileDiff) -> bool:
    """Whether the file is, or was before a rename, a credential file."""
    return any(map(is_credential_path, (diff.path, *diff.old_paths)))


def mask_text(text: str, known: Sequence[str], name: str = "", *, depth: int = 0) -> tuple[str, int]:
    """Mask the secrets in text that may hold diffs, such as a prompt. Returns it, with as many lines, and a count."""
    # A diff inside source code is a string that the program works on.
    parts = [text] if family_of(name) or depth == _MOST_NESTED else parse_diff(text)
    if len(parts) == 1 and isinstance(parts[0], str):
        return redact(text, known, name)
    texts = []
    total = 0
    for part in parts:
        if isinstance(part, str):
            masked, count = redact(part, known, name)
        else:
            diff, count = _withheld(part) if is_credential_diff(part) else mask_diff(part, known, depth=depth)
            masked = "\n".join(diff.margin + line for line in diff.printed)
        texts.append(masked)
        total += count
    return "\n".join(texts) if total else text, total


def mask_diff(diff: FileDiff, known: Sequence[str], file_text: str = "", *, depth: int = 0) -> MaskedDiff:
    """Mask the secrets in one file's diff, and mark those that the change replaces.

    `file_text` is the whole file, unmasked, if it is at hand. It can show that a line is secret where the hunk cannot,
    as `kind: Secret` does in a manifest.
    """
    lines = diff.lines
    file_lines = file_text.split("\n") if file_text else []
    mask = partial(mask_text, known=known, name=diff.path, depth=depth + 1)  # the file may itself be a patch
    old = _masked_side(lines, "added", file_lines, mask)
    new = _masked_side(lines, "removed", file_lines, mask)
    texts = [_stricter(line.text, new.get(at), old.get(at)) for at, line in enumerate(lines)]
    holds_key = "PRIVATE KEY" in file_text or "PRIVATE KEY" in diff.text
    if holds_key:
        texts = [_KEY_LINE.sub(rf"\1{MASK}", text) for text in texts]
    count = sum(text.count(MASK) for line, text in zip(lines, texts, strict=True) if text != line.text)
    masked = iter(_with_changes_marked(lines, texts))
    hunks = [
        Hunk(
            hunk.ranges,
            _masked_heading(hunk.heading, known, diff.path, holds_key=holds_key),
            [line._replace(text=next(masked)) for line in hunk.lines],
        )
        for hunk in diff.hunks
    ]
    count += sum(before.heading != after.heading for before, after in zip(diff.hunks, hunks, strict=True))
    result = replace(diff, hunks=hunks)
    return MaskedDiff(result, count or int(result != diff))


def _withheld(diff: FileDiff) -> MaskedDiff:
    """A credential file's diff with every line masked."""
    hunks = [
        Hunk(hunk.ranges, "", [line._replace(text=f"{MASK} (credential file)") for line in hunk.lines])
        for hunk in diff.hunks
    ]
    return MaskedDiff(replace(diff, hunks=hunks, binary_data=[""] * len(diff.binary_data)), 1)


def _masked_side(
    lines: Sequence[DiffLine], without: LineKind, file_lines: Sequence[str], mask: _Mask
) -> dict[int, str]:
    """The masked lines of one side, by their position in `lines`."""
    side = [(at, line) for at, line in enumerate(lines) if line.kind not in (without, "note")]
    alone = _masked_rows([(at, line.text) for at, line in side], mask)
    if not file_lines:
        return alone
    # The file may have moved on since the diff was made, so its surroundings only ever add to what is masked.
    amid = _masked_rows(list(_amid_file(lines, without, file_lines)), mask)
    return {at: _stricter(line.text, amid[at], alone[at]) for at, line in side}


def _amid_file(
    lines: Sequence[DiffLine], without: LineKind, file_lines: Sequence[str]
) -> Iterator[tuple[int | None, str]]:
    """One side's lines with their positions, and around them the file's other lines, which have none."""
    done = 0  # how many of the file's lines are accounted for
    for at, line in enumerate(lines):
        if line.kind == "note":
            continue
        yield from ((None, text) for text in file_lines[done : max(line.number - 1, 0)])
        done = max(done, line.number - (line.kind == "removed"))
        if line.kind != without:
            yield at, line.text
    yield from ((None, text) for text in file_lines[done:])


def _masked_rows(rows: Sequence[tuple[int | None, str]], mask: _Mask) -> dict[int, str]:
    masked = mask("\n".join(text for _, text in rows))[0].split("\n")
    return {at: text for (at, _), text in zip(rows, masked, strict=False) if at is not None}


def _stricter(plain: str, *versions: str | None) -> str:
    """The first version of a line in which something was masked."""
    return next((version for version in versions if version not in (None, plain)), plain) or ""


def _masked_heading(heading: str, known: Sequence[str], name: str, *, holds_key: bool) -> str:
    """A hunk's heading, or nothing if it may hold a secret. Git cuts it short, and half a secret is not found."""
    if holds_key and _KEY_LINE.match(heading):
        return ""
    if any(secret[:8] in heading for secret in known):
        return ""
    quote_closed = [heading, f'{heading}"', f"{heading}'"]
    return "" if any(redact(text.lstrip(), known, name)[1] for text in quote_closed) else heading


def _with_changes_marked(lines: Sequence[DiffLine], texts: Iterable[str]) -> list[str]:
    """Give another mask to an added secret that takes the place of a different one."""
    pairs = list(zip(lines, texts, strict=True))
    removed = {_hidden(line.text, text) for line, text in pairs if line.kind == "removed" and text != line.text}
    marked = []
    for line, text in pairs:
        is_new = removed and line.kind == "added" and text != line.text and _hidden(line.text, text) not in removed
        marked.append((text.replace(MASK, CHANGED_MASK) or CHANGED_MASK) if is_new else text)
    return marked


def _hidden(plain: str, masked: str) -> str:
    """The part of a line that masking replaced."""
    before = len(commonprefix([plain, masked]))  # noqa: RUF071 - these are not paths
    after = len(commonprefix([plain[before:][::-1], masked[before:][::-1]]))  # noqa: RUF071
    return plain[before : len(plain) - after]
