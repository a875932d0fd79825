"""Telling a secret from a reference, a placeholder, a label or an ordinary word."""

import re

from foundation.redaction.names import Proof, SecretName, secret_name, words_of
from foundation.redaction.source import MASK, Source, Syntax

JUDGED_CHARS = 200  # of a longer value, the start decides

_TEMPLATE = re.compile(
    r"\$?\{\{.*?(?:\}\}|$)|\{%.*?(?:%\}|$)|<[%?].*?(?:[%?]>|$)|[$#%]\{[^}]*\}?|\$\((?:[\w.-]+\)|[\w./<-]+(?: .*|$))"
    r"|\\\([\w.]+\)|%\(\w+\)[sr]|^`.*|\{[\w.]{1,60}[(\[].*"
)
# These references are so short that a password can spell one by chance.
_INTERPOLATION = re.compile(
    r"\{[\w.:!\[\]'\"() -]*\}|\{[\w.]+(?:![rs])?$|%[A-Z_]+%|^%[\w.()]+%$|(?<!\w)%[sdvqr](?!\w)"
    r"|(?<![\w$])\$+(?:env:)?(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_]*\d?|[A-Z][a-z][A-Za-z]*|[\d@*])(?![\w$])"
)
_ATTRIBUTE = re.compile(
    r"(?:var|local|data|module|process|os|env|config|cfg|settings|self|this)\.|[a-z_]+(?:\.[a-z_]+){2}"
)
_ELSEWHERE = re.compile(
    r"[a-z][\w+.-]*://|(?:arn|urn|vault|env|file|classpath|ssm|secretsmanager|secret|ref|npm):|os\.environ/|ENC[(\[]"
    r"|\$ANSIBLE_VAULT|@Microsoft\.KeyVault|\[(?:parameters|variables|concat|reference|listKeys)\(|projects/[^/]+/"
)
_PATH = re.compile(
    r"(?:[~.]{0,2}/|[A-Za-z]:\\)[\w./\\ -]*|[\w./\\-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|jks|html|js|py)"
)
_VARIABLE = re.compile(r"[A-Z][A-Z\d]*(?:_+[A-Z\d]+)+|[A-Za-z_]\w*(?:(?:\.|::|->)[A-Za-z_][\w-]*)+|[Xx]-[A-Za-z-]+")
_BRACKETED = re.compile(r"<[^<>]*>|<[a-z]+|\[[\w .-]*\]|\([\w .-]*\)|__\w+__|@[\w.]+@|&lt;.*&gt;|[:@*][a-z_]+")
_FILLER = re.compile(r"\*{3}|\.{3}|…|•|[xX]{4}")
_STAND_IN = re.compile(r"your|example|sample|dummy|fake|placeholder|changeme|changethis|replace|insert|todo|redacted")
_SECRET_WORD = re.compile(r"pass(?:w(?:or)?d|phrase)?s?|pwd?|secrets?|tokens?|(?:api)?keys?|credentials?|auth")
_PLAIN_WORDS = re.compile(
    r"(?:[-_./:? ]"
    # Stand-ins.
    r"|pass(?:word|wd|phrase)?|pwd?|secret|token|key|api|access|auth|client|user(?:name)?|name|db|app|my|some|the|an?"
    r"|new|old|current|not|no|set|needed|used|change|me|it|this|here|test(?:ing)?(?:123)?|dev|demo|mock|default|foo|bar"
    r"|baz|abc|xyz|x|value|id|tbd|n/a|incorrect|invalid|wrong|very|strong|secure|random|database"
    # Defaults that everyone knows, which a reviewer should see.
    r"|admin|root|guest|postgres(?:ql)?|mysql|redis|mariadb|rabbitmq|ollama"
    # Switches and types.
    r"|true|false|yes|on|off|null|nil|none|undefined|empty|unset|unknown|required|optional|enabled|disabled|hidden"
    r"|masked|hashed|encrypted|auto|always|never|inherit|read|write|str(?:ing)?|text|bytes|bool(?:ean)?|int|number|any"
    r"|object|bearer|basic|digest|oauth"
    # "Password" in other languages.
    r"|passwort|kennwort|wachtwoord|senha|salasana|parola|heslo|geslo|lozinka|adgangskode|passord|mot de passe){1,8}"
)
_NOTATION = re.compile(
    r"[a-z_]+(?::[\w,.]+)?(?:\|[a-z_]+(?::[\w,.]+)?)+"  # rules of validation: required|min:8
    r"|(?:[@a-z/-]+@|[~^>=v]*)\d{1,3}(?:\.[\dx]{1,3})+(?:[-+ ].*)?"  # a version
    r"|(?:--|[.#])[a-z-]+=?|#[\da-fA-F]{6}"  # a flag, a selector or a colour
    r"|(?i:(?:[A-Z\d]{1,6}[_-]){0,2}(?:md5|sha-?(?:1|256|512))|utf-?8)"  # an algorithm
    r"|\d+/\d*[smhd]\b[\w/,]*|[\d_.]+(?:[kKM]|ms|[smhd])"  # a rate or an amount
    r"|[(^]*(?:\[\^|\[[aA0]-[zZ9]|\\+[sSdw][+*{]|\.[*+]).*"  # a regular expression
)
_SENTENCE_WORDS = re.compile(r"the|an?|is|are|was|be|to|of|for|in|or|and|not|no|must|if|with|de|la|le|el|der|die|ist")
_NUMERIC = re.compile(r"pass|pw|secret|key")  # what a number can be
_FIXTURE = re.compile(r"pass|secret|token|key|test|foo|bar|wrong|invalid|hello|abc|123|321|qwer|asdf", re.IGNORECASE)
_LETTERS = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
_UNSPEAKABLE = re.compile(r"(?>ght|[tcsp]h|ck|ng|[^aeiouy]){5}|^[^aeiouy]+$|q[^ul]|[jxz].*[jxz].*[jxz]")
_SYMBOL_INSIDE = re.compile(r"[A-Za-z\d][!@#$%^&*+?~]+[A-Za-z\d]")
_OPAQUE = re.compile(r"[\w!@#$%^&*+/=?~.:|-]+", re.ASCII)  # unlike a sentence or a regular expression
# Names such as pbkdf2_sha256 have digits only at the ends of their parts.
_SCRAMBLED = re.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[A-Za-z][_-]?\d{4}|\d[!@#$%^&]|[!@#$%^&*]\d")
_MIXED = re.compile(r"(?=.*[A-Za-z])(?=.*\d)|.*[A-Za-z][!@#$%^&*]+[A-Za-z]|\d{6}")
_ONE_WORD = re.compile(r"[A-Za-z][a-z]{0,15}|[A-Z]{1,16}")
_COUNTING = "01234567890 abcdefghijklmnopqrstuvwxyz"


def is_secret(value: str, name: SecretName, source: Source) -> bool:
    """Whether a literal that is given to a name should be masked."""
    value = value[:JUDGED_CHARS].strip()
    proof = max(name.proof, Proof.RANDOM) if source.is_translation else name.proof
    if MASK in value or not _proves(value, proof) or is_reference(value) or is_placeholder(value):
        return False
    if value.isdigit() and not _NUMERIC.search(name.words[-1]):
        return False  # such as PASSWORD_ITERATIONS
    if _NOTATION.fullmatch(value) or (source.is_test and _is_fixture(value)):
        return False
    return looks_random(value) or not (_is_label(value) or _names_a_field(value, name, source))


def is_secret_variable(variable: str, value: str) -> bool:
    """Whether a variable of the environment holds a secret. `SORT_KEY=created_at` and `PWD=/srv` do not."""
    name = secret_name(variable)
    if _PATH.fullmatch(value) and (variable.endswith("PWD") or is_reference(value[:JUDGED_CHARS])):
        return False
    if name and name.proof is Proof.ANY:
        return True
    if variable.endswith(("KEY", "TOKEN")):
        return not re.fullmatch(r"[a-z]+(?:[_.][a-z]+)+", value)
    return name is not None and _proves(value[:JUDGED_CHARS], name.proof)


def is_distinctive(value: str) -> bool:
    """Whether a known secret can be masked wherever it appears. A word such as "postgres" is also ordinary text."""
    if len(value) < (6 if is_mixed(value) else 8) or value in _COUNTING or value in MASK:
        return False
    is_word = _ONE_WORD.fullmatch(value) and not _UNSPEAKABLE.search(value.lower())
    return not (is_word or value.lower() in ("not-needed", "lm-studio") or _is_plain_identifier(value))


def _is_plain_identifier(value: str) -> bool:
    return value.isidentifier() and bool(_PLAIN_WORDS.fullmatch(value.lower()))


def is_reference(value: str) -> bool:
    """Whether the value says where the secret is: a variable, a template, a path or an address."""
    if _ELSEWHERE.match(value):
        return True
    if re.fullmatch(r"[~.]{0,2}(?:/[a-z._-]+\d?)+/?", value):
        return True
    if _PATH.fullmatch(value):
        return _share_of_words(value) >= 0.5
    if _VARIABLE.fullmatch(value) and "." in value:
        return _has_secret_word(value) or bool(_ATTRIBUTE.match(value))
    if _VARIABLE.fullmatch(value):
        return _share_of_words(value) >= 0.5 and not _SCRAMBLED.search(value)
    untemplated = _TEMPLATE.sub("", value)
    rest = _INTERPOLATION.sub("", untemplated)
    if untemplated != value:
        return not looks_random(rest)
    is_chance = looks_random(rest) or _SCRAMBLED.search(value) or re.search(r"[A-Za-z][#%^*]", rest)
    return rest != value and not is_chance


def is_placeholder(value: str) -> bool:
    """Whether the value is empty, or plainly stands in for a secret."""
    if not any(map(str.isalnum, value)) or _PLAIN_WORDS.fullmatch(value.lower()):
        return True
    if len(set(value)) == 1 and len(value) > 2:
        return True
    if _BRACKETED.fullmatch(value):
        return not looks_random(value[1:-1])
    if value.endswith("...") or re.fullmatch(r"[a-z]+[_-]", value):  # only how a secret begins
        return True
    if _FILLER.search(value):
        return len(value) < 16 or not looks_random(re.sub("[xX]{4,}", "", value))
    return any(map(_STAND_IN.match, words_of(value))) and not re.search(r"\d", value)


def is_mixed(value: str) -> bool:
    """Whether the value is more than words: it has digits or symbols, as chosen passwords do."""
    return bool(_MIXED.match(value[:JUDGED_CHARS]))


def looks_random(value: str) -> bool:
    """Whether the value seems generated: eight characters or more, most of which spell no word."""
    if len(value) < 8 or " " in value or not value.isascii():
        return False
    if not is_mixed(value):
        has_both_cases = re.search(r"[a-z][A-Z]", value) and _OPAQUE.fullmatch(value)
        return bool(has_both_cases or (len(value) >= 12 and value.isalpha())) and _share_of_words(value) < 0.5
    return _share_of_words(value) < 0.5 or len(_SYMBOL_INSIDE.findall(value)) > 2


def _proves(value: str, proof: Proof) -> bool:
    if proof is Proof.ANY:
        return True
    if proof is Proof.MIXED:
        is_erratic = len(value) >= 8 and re.fullmatch(r"\S*[a-z][A-Z]\S*", value) and _share_of_words(value) < 0.75
        return (
            bool(is_erratic)
            or looks_random(value)
            or (is_mixed(value) and " " not in value and len(value) >= 4 and value.isascii())
        )
    if len(value) < 6 or not _OPAQUE.fullmatch(value) or value.isdigit():
        return False
    longest = max(map(len, re.findall(r"[A-Za-z\d]*", value)))
    if proof is Proof.LONG_RANDOM:
        return len(value) >= 20 and longest >= 16 and looks_random(value)
    return (longest >= 12 and looks_random(value)) or bool(_SCRAMBLED.search(value))


def _share_of_words(value: str) -> float:
    """How much of the value's letters and digits lies in pieces that can be pronounced."""
    spoken = (piece for piece in _LETTERS.findall(value) if len(piece) > 2 and not _UNSPEAKABLE.search(piece.lower()))
    return sum(map(len, spoken)) / max(1, sum(map(str.isalnum, value)))


def _is_fixture(value: str) -> bool:
    """Whether a value in a test is plainly made up: a word or two, a number, or words such as wrong-password-123."""
    if len(value) < 6 or value.isdigit() or all(run in _COUNTING for run in re.findall(r"[a-z]+|\d+", value.lower())):
        return True
    if looks_random(value) or re.search(r"[A-Za-z]\d+[a-z]", value):
        return False
    return bool(_FIXTURE.search(value)) or (not is_mixed(value) and len(words_of(value)) <= 3)


def _is_label(value: str) -> bool:
    """Whether the value is text for people. A passphrase has spaces too, but is no sentence."""
    if not value.isascii() and not is_mixed(value):
        return True
    parts = value.split()
    if len(parts) < 2 or any(
        looks_random(part) or re.search(r"\d[A-Za-z]+\d|[a-z]\d+[a-z]{2}", part) for part in parts
    ):
        return False
    if len(parts) == 2 and is_mixed(value):
        return _has_secret_word(value)
    if any(_SENTENCE_WORDS.fullmatch(word) or _SECRET_WORD.fullmatch(word) for word in words_of(value)):
        return True
    return not is_mixed(value) and not re.fullmatch(r"[a-z ]+|(?:[A-Z][a-z]+ ?){4,}", value)


def _names_a_field(value: str, name: SecretName, source: Source) -> bool:
    """Whether the value repeats the name, as in `ACCESS_TOKEN = "oauth_access_token"`."""
    words = words_of(value)
    if source.syntax is Syntax.CODE and name.words[-1] == "token" and re.fullmatch(r"[a-z]{1,3}", value):
        return True  # a member of an enumeration
    if "".join(words) == "".join(name.words) and not value[-1].isdigit():
        return True
    if not re.fullmatch(r"[A-Za-z_:/ -]+(?:(?:\d|64|256)[_:/ -][A-Za-z_:/ -]+)?", value):
        return False
    foreign = [word for word in words if word not in name.words and not _PLAIN_WORDS.fullmatch(word)]
    if not foreign:
        return True
    is_identifier = source.syntax is Syntax.CODE and "-" not in value
    return (is_identifier or words[0] in ("my", "some", "test", "mock")) and _has_secret_word(value)


def _has_secret_word(value: str) -> bool:
    return any(map(_SECRET_WORD.fullmatch, words_of(value)))
