"""Secrets that are known by their own form: vendors' tokens, JWTs and private keys."""

import re
from collections.abc import Iterator

from foundation.redaction.source import Source, Span

# Each pattern begins with a literal, which lets the regex engine skip through large files.
_TOKENS = tuple(
    re.compile(rf"{re.escape(prefix)}(?<![A-Za-z0-9]{re.escape(prefix)}){rest}")
    for prefix, rest in (
        ("sk-", r"(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"),
        ("sk_", r"(?:live|test)_\w{16,}"),
        ("rk_", r"live_\w{16,}"),
        ("whsec_", r"[A-Za-z0-9+/]{24,}"),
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
        ("hooks.slack.com/services/", r"\w+/\w+/(?!X{20})\w{20,}"),
        ("hf_", r"[A-Za-z0-9]{30,}"),
        ("npm_", r"[A-Za-z0-9]{36,}"),
        ("pypi-", r"Ag[\w-]{40,}"),
        ("dckr_pat_", r"[\w-]{20,}"),
        ("dop_v1_", r"[a-f0-9]{64}"),
        ("shpat_", r"[a-f0-9]{32}"),
        ("hvs.", r"(?=[\w-]{0,200}\d)[\w-]{24,}"),
        ("AGE-SECRET-KEY-", r"[A-Z0-9]{50,}"),
        ("discord.com/api/webhooks/", r"\d{15,22}/[\w-]{60,}"),
        ("SG", r"\.[\w-]{20,}\.[\w-]{40,}"),
        ("eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,}"),
    )
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)"
    r"((?:(?!-----(?:BEGIN|END)).){40,20000}?(?=-----END)|(?:\s+[A-Za-z0-9+/=]{40,})+)",
    re.DOTALL,
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{24}")


def find(source: Source) -> Iterator[Span]:
    """The tokens, and the bodies of private keys."""
    for pattern in _TOKENS:
        yield from (Span(*token.span()) for token in pattern.finditer(source.text))
    for key in _PRIVATE_KEY.finditer(source.text):
        if _holds_key(key[2]):
            yield Span(*key.span(2))


def _holds_key(body: str) -> bool:
    """Whether there is key material inside the armour, which code that parses keys names too."""
    return bool(_KEY_MATERIAL.search(body))
