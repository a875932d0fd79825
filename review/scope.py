"""What a review is told before any file is read: the paths that narrow it, and what the author says."""

import re
from collections.abc import Sequence
from dataclasses import replace

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.text import counted, first_of
from workspace.diffs.excerpts import diff_text, is_commit_log, is_diff_name, top_of_diffs
from workspace.diffs.masking import mask_text
from workspace.diffs.parser import FileDiff, parse_diff
from workspace.screening.scope import ReviewScope

_MESSAGE_CHARS = 1500
_CLAIMS_CHARS = 6000
_CLOSING_TAG = re.compile(r"<(?=\s*/\s*unverified_claims)", re.IGNORECASE)
_NEXT_COMMIT = re.compile(r"^(?=(?:commit|From) [0-9a-f]{7,}\b)", re.MULTILINE)


async def with_scope(question: Question, only: Sequence[str], consultant: Consultant) -> Question:
    """Mark a question as a review of these paths, or of all if there are none. Raises InputError."""
    scope, messages = await consultant.resources.off_loop(_read_scope, question, only)
    if only:
        consultant.log.warn(f"The review was narrowed to {first_of(only, 20)}, and says nothing about the rest.")
    return with_messages(replace(question, scope=scope), messages, consultant)


def with_messages(
    question: Question,
    messages: Sequence[str],
    consultant: Consultant,
    name: str = "commit messages",
    most_chars: int = _MESSAGE_CHARS,
) -> Question:
    """Add an author's messages to the claims, as many as there is room for. A blind review gets none."""
    if question.blind or not messages:
        return question
    shown: list[str] = []
    room = _CLAIMS_CHARS
    secrets = 0
    for message in messages:
        masked, count = mask_text(message, consultant.resources.secrets)  # first, since half a secret is not found
        text = masked if len(masked) <= most_chars else f"{masked[:most_chars]} (cut short)"
        if len(text) > room:
            shown.append(f"(and at least {counted(len(messages) - len(shown), 'more commit')})")
            break
        room -= len(text)
        secrets += count
        shown.append("- " + _CLOSING_TAG.sub(r"<\\", text).replace("\n", "\n  "))
    if secrets:
        consultant.log.warn(f"Secrets were redacted before sending: {secrets} in the {name}.")
    claims = "\n".join([f"The author's {name}:", *shown])
    return replace(question, claims="\n\n".join(filter(None, (question.claims, claims))))


def _read_scope(question: Question, only: Sequence[str]) -> tuple[ReviewScope, list[str]]:
    """The scope, and the commit messages in the diffs that the caller brought. This blocks."""
    access = question.project.access
    texts = [file.content for file in question.inline_files if is_diff_name(file.path)]
    texts += [read.text for read in (diff_text(access.locate(name), access) for name in question.files) if read]
    top = top_of_diffs(access)
    rewritten = set()
    messages = []
    for text in texts:
        parts = parse_diff(text.lstrip("\ufeff"))
        diffs = [part for part in parts if isinstance(part, FileDiff)]
        rewritten |= {top / name for diff in diffs for name in (diff.path, *diff.old_paths)}
        for prose in (part for part in parts if diffs and isinstance(part, str) and is_commit_log(part)):
            messages += [message.strip() for message in _NEXT_COMMIT.split(prose) if message.strip(" \n-.0123456789")]
    return replace(ReviewScope.parse(only, question.files, access), rewritten=rewritten), messages
