"""A text that is searched for secrets, and what its file's name says about how to read it."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

MASK = "[REDACTED]"


class Span(NamedTuple):
    """A run of characters, by offsets. `end` is the first one after it."""

    start: int
    end: int


class Syntax(Enum):
    """What a value without quotes is."""

    CODE = auto()  # a variable
    CONFIG = auto()  # a literal, which runs to the end of its line
    SHELL = auto()  # a literal, which runs to the next space
    UNKNOWN = auto()  # either, or prose: a prompt, a log or a document


_SYNTAXES = {
    Syntax.CODE: re.compile(
        r"py[iwx]?|pxd|[cm]?[jt]sx?|vue|svelte|astro|[ch](?:pp|xx)?|cc|hh|cu|mm?|java|kts?|scala|groovy|gradle|clj|go|rs"
        r"|cs|fs|vb|razor|cshtml|rb|erb|rake|php|swift|dart|lua|zig|exs?|erl|hs|mli?|jl|r|p[lm]|sql|sol|nim|nix|proto"
        r"|graphql|prisma|tf|hcl|bicep|jsonnet|json[5cl]?|ipynb|map|s?css|less|html?|ps[dm]?1|jenkinsfile|vagrantfile"
    ),
    Syntax.CONFIG: re.compile(r"ya?ml|properties|ini|cfg|cnf|conf|config|toml|env|service|tfvars|\w*[^h]rc"),
    Syntax.SHELL: re.compile(r"(?:ba|z|k|c|fi)?sh(?:rc)?|(?:bash_)?profile|bat|cmd|mk|(?:docker|container|make)file"),
}
_TEMPLATE_ENDING = re.compile(r"\.(?:example|sample|template|tmpl|tpl|dist|j2|in|bak|orig|local)$")
# Only the end of a path counts: a whole project may lie under a folder named test or languages.
_TEST = re.compile(r"(?:^|/)(?:test[_-][^/]*|tests\.py|conftest\.py)$|(?:[._-](?:test|spec)|[a-z]Tests?)\.\w+$")
_TRANSLATION = re.compile(
    r"(?:^|/)(?:locales?|langs?|languages|i18n|l10n|translations?)/"
    r"(?:[a-z]{2}(?:[-_]\w+)?/[^/]+\.(?:json|php)|(?:\w+\.)?[a-z]{2,3}(?:[-_@][\w-]+)?\.\w+)$"
    r"|\.(?:pot?|xlf|xliff|arb|strings|ftl)$|(?:^|/)messages\w*\.properties$"
    r"|(?:^|[/.])(?:ar|cs|da|de|el|en|es|fa|fi|fr|he|hu|it|ja|ko|nb|nl|pl|pt|ro|ru|sv|th|tr|uk|vi|zh)(?:[-_]\w\w)?"
    r"\.(?:json|ya?ml)$"
)
_LOOK_BACK = 200  # characters; a minified file is one line


@dataclass(frozen=True)
class Source:
    """A text to search, with what its path says about its syntax."""

    text: str
    lower: str  # the text in lower case, with the same offsets
    path: str  # in lower case, with forward slashes
    syntax: Syntax
    is_test: bool
    is_translation: bool

    @classmethod
    def of(cls, text: str, name: str) -> "Source":
        """Prepare a text. `name` is the path of its file, or empty."""
        path = name.lower().replace("\\", "/")
        # Lower-casing bytes keeps every offset, which lower-casing Unicode does not.
        lower = text.encode("ascii", "replace").lower().decode()
        syntax = _syntax_of(path)
        is_test = syntax is Syntax.CODE and bool(_TEST.search(name.replace("\\", "/")))
        return cls(text, lower, path, syntax, is_test, bool(_TRANSLATION.search(path)))

    def before(self, position: int) -> str:
        """What leads up to a position on its line."""
        return self.text[max(0, position - _LOOK_BACK) : position].rpartition("\n")[2]

    def line_end(self, position: int) -> int:
        """Where the line that holds a position ends."""
        end = self.text.find("\n", position)
        return len(self.text) if end < 0 else end


def _syntax_of(path: str) -> Syntax:
    file = _TEMPLATE_ENDING.sub("", path.rpartition("/")[2])
    ending = "dockerfile" if file.startswith("dockerfile.") else file.rpartition(".")[2]
    return next((syntax for syntax, endings in _SYNTAXES.items() if endings.fullmatch(ending)), Syntax.UNKNOWN)
