"""Model names: how people type them, and what they tell about where a model runs."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[-_.](?=\d)")
_SEPARATOR = re.compile(r"[-_ ]|:latest$")
_ALIKE = 0.75  # one slip in a name of four letters
_SHORTEST = 3  # fewer letters begin too many names
_VERSIONED = re.compile(r"(?:gemini|claude|gpt)-(?:([a-z]+)-)?(\d+(?:[-.]\d)?)(?:-([a-z-]+?))?(?:-preview)?")
# The mark of a snapshot: -2026-04-23, -20251001, @20251001, -0528, -05-06 or -001.
_DATE = re.compile(r"[-@](?:20\d\d-?\d\d-?\d\d|[01]\d-?[0-3]\d|00\d)$")
_DECORATION = re.compile(r"\.gguf$|-(?:latest|preview)\b|:(?:latest|free|nitro|floor|online|exacto|thinking)$")

# Ollama passes these on to ollama.com, even if they were never pulled.
_CLOUD_TAG = re.compile(r":(?:.*-)?cloud$", re.IGNORECASE)
# Their weights were never published, so the server is a proxy.
_CLOSED_MODEL = re.compile(
    r"(?:^|[/.])(?:(?:chat)?gpt-?[3-9]|o[1-9](?:-|$)|claude-|gemini-|grok-(?:[3-9]|code))", re.IGNORECASE
)
# LiteLLM's prefixes for hosted services. Makers such as `openai/` are missing, since open weights carry those too.
_HOSTED_PREFIX = re.compile(
    r"(?:openrouter|azure|azure_ai|bedrock|vertex_ai|groq|together_ai|fireworks_ai|deepinfra|cerebras)/", re.IGNORECASE
)
# A size or a file format, as in the name of an open model that was tuned on a closed one's answers.
_SIGN_OF_WEIGHTS = re.compile(r"(?<![a-z\d])\d+(?:\.\d+)?b\b|gguf|distill", re.IGNORECASE)


def loose(name: str) -> str:
    """Normalise a name, so that `GPT5.2` and `gpt-5-2` are equal. `1.5b` and `15b` stay apart."""
    return _SEPARATOR.sub("", _BETWEEN_DIGITS.sub(".", name.lower()))


def unprefixed(name: str) -> str:
    """The loose spelling of `model` in `vendor/model`."""
    return loose(name.rpartition("/")[2])


def undated(name: str) -> str:
    """The id of the model that a dated snapshot belongs to: `gpt-5.5` for `gpt-5.5-2026-04-23`."""
    return _DATE.sub("", name)


def same_model(asked: str, served: str) -> bool:
    """Whether two ids name one model, whatever their makers' prefixes, snapshots' dates and routers' variants."""
    first, second = (unprefixed(undated(_DECORATION.sub("", name.lower()))) for name in (asked, served))
    return first == second


def shorthand(name: str) -> list[str]:
    """The short forms of an id: `flash3.8` and `3.8flash` for `gemini-3.8-flash`."""
    parts = _VERSIONED.fullmatch(name)
    if not parts:
        return []
    line = parts[1] or parts[3] or ""
    version = parts[2]
    return [line + version, version + line]


def near_misses(name: str, known: Iterable[str]) -> list[str]:
    """The known names that this one could be a slip or a short form of, the likeliest first. Makers are ignored."""
    typed = unprefixed(name)
    similarity = {other: SequenceMatcher(None, typed, unprefixed(other)).ratio() for other in known}

    def is_near(other: str) -> bool:
        meant = unprefixed(other)
        untagged = meant.partition(":")[0]
        is_shortened = len(typed) >= _SHORTEST and meant.startswith(typed)
        return similarity[other] >= _ALIKE or is_shortened or typed.partition(":")[0] == untagged

    return sorted(filter(is_near, similarity), key=lambda other: -similarity[other])


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence to append to an error, or nothing if no known name is close."""
    close = get_close_matches(name.lower(), list(dict.fromkeys(known)), n=3)
    return f" Did you mean {' or '.join(close)}?" if close else ""


def has_cloud_tag(name: str) -> bool:
    """Whether this is a name such as `gpt-oss:120b-cloud` or `glm-5:cloud`."""
    return bool(_CLOUD_TAG.search(name))


def is_hosted_name(name: str) -> bool:
    """Whether a model of this name is somebody's service, as far as the name tells."""
    if has_cloud_tag(name) or _HOSTED_PREFIX.match(name):
        return True
    return bool(_CLOSED_MODEL.search(name)) and not _SIGN_OF_WEIGHTS.search(name)
