"""Which names hold a secret, and how surely."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple


class Proof(IntEnum):
    """What a value must look like to count as a secret. The vaguer the name or its place, the more is asked."""

    ANY = 0  # any literal: `password`
    MIXED = 1  # letters with digits or symbols: `password == ...`
    RANDOM = 2  # generated: `token`, which lexers have too
    LONG_RANDOM = 3  # generated and long: `key`


class SecretName(NamedTuple):
    """An identifier that suggests a secret: its words, and what its value must look like to be one."""

    words: tuple[str, ...]
    proof: Proof

    def needing(self, proof: Proof) -> "SecretName":
        """The same name in a place that asks for at least that proof."""
        return SecretName(self.words, max(self.proof, proof))

    def outside_code(self) -> "SecretName":
        """The same name in configuration or prose, where `token` is no lexer's and `pass` no statement."""
        if self.words in (("pass",), ("pwd",)):
            return SecretName(self.words, Proof.ANY)
        return SecretName(self.words, Proof.MIXED) if self.proof is Proof.RANDOM and self.words[-1] != "key" else self


PASSWORD = SecretName(("password",), Proof.ANY)  # for a value that its position alone shows to be a secret
STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "salt", "pepper", "psk")  # every such name has one

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These describe one copy of a secret, and are dropped from the end of a name.
_VARIANT = re.compile(
    r"prod(?:uction)?|dev|staging|test|live|local|default|value|val|str|string|plain|plaintext|raw|bytes|hex|base|b|v"
    r"|data|old|new|confirm(?:ation)?|equals"
)
_KEY_KINDS = (
    "api|secret|access|private|priv|account|app|auth|client|consumer|master|signing|sign|encryption|encrypt|crypto|aes"
    "|hmac|jwt|license|licence|subscription|shared|admin|service|role|webhook|deploy|unseal|application"
)
_TOKEN_KINDS = (
    "api|access|auth|oauth|refresh|bearer|bot|secret|private|personal|admin|app|client|service|deploy|security|session"
    "|github|gh|gitlab|slack|npm|pypi|vault|discord|telegram|hf|jwt|webhook|registration|root"
)
_OWNERS = "db|database|sql|mysql|pg|postgres|redis|mongo|smtp|mail|email|ftp|ssh|admin|root|user|auth|ldap|mq|key|store"
# These are matched against the end of a name, whose words are joined by underscores.
_SURE = re.compile(
    rf"(?:pass_?(?:word|wd|phrase|code)|secret|(?:{_KEY_KINDS})_?key|(?:{_TOKEN_KINDS})_?token|(?:{_OWNERS})_?pass"
    r"|(?:^|_)(?:requirepass|masterauth|psk|(?:proxy_|http_)?authorization|rediscli_auth)|._pwd?|(?:db|admin|root|bind)pwd?)$"
)
_LIKELY = re.compile(r"(?:^|_)(?:pass|pwd?|credentials?|creds|passwords|secrets|api_?keys|auth|pepper|secret_id)$")
_POSSIBLE = re.compile(r"(?:token|_salt)$|(?:^|_)(?:password|passwd|secret|api_?key)_")
_VAGUE = re.compile(r"(?:^|_)(?:keys?$|tokens$|token_)")
# A name that ends so is about a secret, and does not hold one.
_ABOUT = re.compile(
    r"(?:ur[il]|endpoint|path|file|dir|name|algorithm|alg|hasher|header|field|param|type|kind|pattern|regexp?|re|format"
    r"|chars|charset|alphabet|characters|prefix|suffix|id|arn|ref|version|label|message|error|length|policy|method|class"
    r"|scheme|encoding|encoder|rules?|oid|guid|uuid|template|address|at|time|date|expiry|expires|expiration|env|var"
    r"|stdin|selector)s?"
)
# Keys and tokens that give access to nothing.
_HARMLESS = re.compile(
    r"public|pub|publishable|site|cache|primary|foreign|sort|partition|idempotency|row|object|gpg|host|page|next|sec"
    r"|continuation|starting|pagination|change|lock|request|purchase|update"
)
# With one of these a name is a message, a switch, or the name of a Kubernetes Secret.
_DOUBT = re.compile(
    r"label|lbl|msg|message|err|error|errors|invalid|incorrect|wrong|bad|missing|forgot|forgotten|reset|change|show|hide"
    r"|enter|is|has|use|no|ask|prompt|allow|enable|require|existing|pull|tls|icon|title|hint|placeholder|type|field|get"
)


def words_of(text: str) -> list[str]:
    """The words of an identifier in any style, in lower case and without its digits."""
    return [word.lower() for word in _WORD.findall(text)]


@lru_cache(maxsize=4096)
def secret_name(spelled: str) -> SecretName | None:
    """What an identifier says of its value, or None if it does not suggest a secret."""
    words = words_of(spelled)
    while words and _VARIANT.fullmatch(words[-1]):
        words.pop()
    proof = _proof_for(words)
    if proof is None:
        return None
    if proof is Proof.MIXED and spelled.endswith("_PASS"):
        proof = Proof.ANY
    if proof is Proof.LONG_RANDOM and spelled.endswith("_KEY"):
        proof = Proof.RANDOM
    name = SecretName(tuple(words), proof)
    own_words = words_of(spelled.rpartition(".")[2])
    return name.needing(Proof.MIXED) if any(map(_DOUBT.fullmatch, own_words)) else name


def _proof_for(words: list[str]) -> Proof | None:
    joined = "_".join(words)
    if _SURE.search(joined):
        return Proof.ANY
    if _LIKELY.search(joined):
        return Proof.MIXED
    if not words or _ABOUT.fullmatch(words[-1]) or any(map(_HARMLESS.fullmatch, words)):
        return None
    if _POSSIBLE.search(joined):
        return Proof.RANDOM
    return Proof.LONG_RANDOM if _VAGUE.search(joined) else None
