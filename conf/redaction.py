"""Removing credentials from text. Line counts never change, so citations stay true."""

import re
from collections.abc import Iterable

MASK = "[REDACTED]"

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
        ("hooks.slack.com/services/", r"\w+/\w+/\w{20,}"),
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
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{24}")
_URL_PASSWORD = re.compile(r"(://[^/:@\s\"']{0,100}:)(?![$<{%*\[])[^/\s\"']{3,200}(?=@)")
_SECRET_WORD = re.compile(r"secret|token|passw|(?:api|access|private|account)[_-]?key|bearer |[:\"'] ?basic ")
_SET_TO = r"\w{0,30}[\"']?[ \t]{0,3}(?:: ?\w{1,10} ?)?(?::=|=>|[:=])[ \t]{0,3}"
# The rest of a name that is about a secret but does not hold one, such as `tokenizer` or `token_url`.
_NOT_ITSELF = r"(?!(?i:iz|\w{0,30}(?:ur[il]|endpoint|path|file|name|algorithm|header)\b))"
# A value counts only if it looks generated: long, with letters and digits, and no call or attribute after it.
_ASSIGNED = re.compile(
    rf"(?:(?<= )|{_NOT_ITSELF}{_SET_TO}[\"']?)"
    r"(?P<value>(?=[\w+/=-]{0,80}\d)(?=[\w+/=-]{0,80}[A-Za-z])[\w+/=-]{20,4000}+)(?![.(\[])"
)
# People choose shorter ones, so a password counts if it is a quoted literal with letters and digits.
_PASSWORD = re.compile(
    rf"{_NOT_ITSELF}{_SET_TO}([\"'])(?![$<{{%^])(?=[^\s\"']{{0,80}}\d)(?=[^\s\"']{{0,80}}[A-Za-z])"
    r"(?P<value>[^\s\"'\\]{8,80})\1"
)
_IDENTIFIER = re.compile(r"(?:_*(?:[A-Za-z][a-z]+\d{0,3}|[a-z]\d(?=_|$)|[A-Z]+\d{0,3}(?=_|$)|\d{1,3}(?=_|$)))++")


def redact(text: str, known: Iterable[str] = (), name: str = "") -> tuple[str, int]:
    """The text with secrets and the `known` values masked, and how many there were. `name` is its file's path."""
    count = 0
    for secret in known:
        if secret in text:
            count += text.count(secret)
            text = text.replace(secret, MASK + "\n" * secret.count("\n"))
    count += sum(map(_holds_key, _PRIVATE_KEY.finditer(text)))
    text = _PRIVATE_KEY.sub(lambda key: key[1] + MASK + "\n" * key[2].count("\n") if _holds_key(key) else key[0], text)
    for pattern in _TOKENS:
        text, found = pattern.subn(MASK, text)
        count += found
    text, found = _URL_PASSWORD.subn(rf"\1{MASK}", text)
    text, assigned = _mask_assignments(text)
    return text, count + found + assigned


def _holds_key(armoured: re.Match[str]) -> bool:
    """Code that parses keys also names both ends of the armour."""
    return "(" not in armoured[2] or bool(_KEY_MATERIAL.search(armoured[2]))


def _mask_assignments(text: str) -> tuple[str, int]:
    kept, position = [], 0
    # Lower-casing bytes keeps every offset, which lower-casing Unicode does not.
    for word in _SECRET_WORD.finditer(text.encode("ascii", "replace").lower().decode()):
        if word.start() >= position and (secret := _value_after(word, text)):
            kept.append(text[position : secret.start("value")])
            position = secret.end("value")
    return MASK.join([*kept, text[position:]]), len(kept)


def _value_after(word: re.Match[str], text: str) -> re.Match[str] | None:
    if word[0] == "passw" and (password := _PASSWORD.match(text, word.end())):
        return password
    assigned = _ASSIGNED.match(text, word.end())
    return assigned if assigned and not _IDENTIFIER.fullmatch(assigned["value"]) else None
