"""Removing credentials from text. Line counts never change, so citations stay true."""

import re
from collections.abc import Iterable

MASK = "[REDACTED]"

# Each pattern begins with a literal, which lets the regex engine skip through large files.
_TOKENS = tuple(
    re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}")
    for prefix, rest in (
        ("sk-", r"(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"),
        ("sk_", r"(?:live|test)_\w{16,}"),
        ("rk_", r"live_\w{16,}"),
        ("xai-", r"[A-Za-z0-9]{20,}"),
        ("gsk_", r"[A-Za-z0-9]{30,}"),
        ("AIza", r"[\w-]{30,}"),
        ("ya29", r"\.[\w-]{30,}"),
        ("GOCSPX-", r"[\w-]{20,}"),
        ("AKIA", r"[A-Z0-9]{16}\b"),
        ("ASIA", r"[A-Z0-9]{16}\b"),
        ("gh", r"[pousr]_[A-Za-z0-9]{30,}"),
        ("github_pat_", r"\w{30,}"),
        ("glpat-", r"[\w-]{20,}"),
        ("xox", r"[abeprs]-[\w-]{10,}"),
        ("hf_", r"[A-Za-z0-9]{30,}"),
        ("npm_", r"[A-Za-z0-9]{36,}"),
        ("pypi-", r"Ag[\w-]{40,}"),
        ("SG", r"\.[\w-]{20,}\.[\w-]{40,}"),
        ("eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,}"),
    )
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)"
    r"((?:(?!-----(?:BEGIN|END)).){40,20000}?(?=-----END)|(?:\s+[A-Za-z0-9+/=]{40,})+)",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(r"(://[^/:@\s\"']{0,100}:)(?![$<{%*\[])[^/@\s\"']{3,200}(?=@)")
_SECRET_WORD = re.compile(r"secret|token|passw|api_?key|api-key|access_?key|accountkey|bearer ")
# A value counts only if it looks generated: long, with letters and digits, and no call or attribute after it.
_ASSIGNED = re.compile(
    r"(?:(?<=[Bb]earer )|\w{0,30}[\"']?[ \t]{0,3}(?:: ?\w{1,10} ?)?(?::=|=>|[:=])[ \t]{0,3}[\"']?)"
    r"(?P<value>(?=[\w+/=-]{0,80}\d)(?=[\w+/=-]{0,80}[A-Za-z])[\w+/=-]{20,4000}+)(?![.(\[])"
)
_IDENTIFIER = re.compile(r"(?:_*(?:[A-Za-z][a-z]+\d{0,3}|[a-z]\d(?=_|$)|[A-Z]+\d{0,3}(?=_|$)|\d{1,3}(?=_|$)))++")


def redact(text: str, known: Iterable[str] = ()) -> tuple[str, int]:
    """The text with tokens and the `known` values masked, and how many there were."""
    count = 0
    for secret in known:
        if secret in text:
            count += text.count(secret)
            text = text.replace(secret, MASK + "\n" * secret.count("\n"))
    text, found = _PRIVATE_KEY.subn(lambda key: key[1] + MASK + "\n" * key[2].count("\n"), text)
    count += found
    for pattern in _TOKENS:
        text, found = pattern.subn(MASK, text)
        count += found
    text, found = _URL_PASSWORD.subn(rf"\1{MASK}", text)
    text, assigned = _mask_assignments(text)
    return text, count + found + assigned


def _mask_assignments(text: str) -> tuple[str, int]:
    kept, position = [], 0
    # Lower-casing bytes keeps every offset, which lower-casing Unicode does not.
    for word in _SECRET_WORD.finditer(text.encode("ascii", "replace").lower().decode()):
        assigned = _ASSIGNED.match(text, word.end()) if word.start() >= position else None
        if assigned and not _IDENTIFIER.fullmatch(assigned["value"]):
            kept.append(text[position : assigned.start("value")])
            position = assigned.end("value")
    return MASK.join([*kept, text[position:]]), len(kept)
