"""Whether a model that a local server offers really runs somewhere else, judged by its name."""

import re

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


def has_cloud_tag(name: str) -> bool:
    """Whether this is a name such as `gpt-oss:120b-cloud` or `glm-5:cloud`."""
    return bool(_CLOUD_TAG.search(name))


def is_hosted_name(name: str) -> bool:
    """Whether a model of this name is somebody's service, as far as the name tells."""
    if has_cloud_tag(name) or _HOSTED_PREFIX.match(name):
        return True
    return bool(_CLOSED_MODEL.search(name)) and not _SIGN_OF_WEIGHTS.search(name)
