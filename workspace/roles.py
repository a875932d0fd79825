"""What a file is for, judged by its path."""

import re
from enum import Enum, auto
from functools import lru_cache

from workspace.languages import language_of


class FileRole(Enum):
    """What a file is for, in order of importance."""

    SOURCE = auto()
    TEST = auto()
    ASIDE = auto()  # code that is not the product: examples, benchmarks, vendored and generated files
    TEXT = auto()  # documents, configuration and data
    NOISE = auto()  # never worth indexing


_NOISE = re.compile(
    r"(?:[.-]lock(?:\.json|\.yaml)?|\.min\.\w+|go\.sum|\.(?:map|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|eot|mo|po"
    r"|zip|gz|xz|bz2|tar|jar|whl|so|dll|exe|o|a|class|pyc|bin|dat|npy|npz|pkl|db|sqlite3?|mp[34]|wav|csv|tsv|log))$",
    re.IGNORECASE,
)
_TEST = re.compile(
    r"(?:^|/)(?:tests|__tests__|specs?|testdata|e2e)/|^(?:src/)?test(?:ing)?/|/src/test/"
    r"|(?:^|/)(?:Tests|[^/]+\.\w*Tests?|src/[a-z]\w*Test)/"  # Swift, .NET, and Gradle's source sets
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests\.\w+)$|(?:[._-](?:test|spec)|[a-z]Tests?)\.\w+$"
)
_PERHAPS_TEST = re.compile(r"(?:^|/)(?:test/|__snapshots__/|test-[^/]*$|test\.\w+$)")  # django/test/ is a product
_ASIDE = re.compile(
    r"(?:^|/)(?:docs?|_?examples?|samples|tutorials|bench(?:es|marks?)?|_?vendor(?:ed)?|third[_-]?party|c?extern|dist)/"
    r"|(?:_pb2\.py|\.pb\.\w+|[._]generated\.\w+|\.pyi|\.d\.ts)$"
)


def is_test_path(path: str) -> bool:
    """Whether a file is a test, or is used by tests. This flags a patch, so doubt counts as yes."""
    return bool(_TEST.search(path) or _PERHAPS_TEST.search(path))


def family_of(path: str) -> str | None:
    """The family of languages that a source file belongs to, or None for any other file."""
    language = language_of(path)
    return language.family if language else None


def code_family_of(path: str) -> str | None:
    """Like `family_of`, but None for SQL and shell scripts too, which tests in any language may run."""
    family = family_of(path)
    return None if family in ("sql", "sh") else family


@lru_cache(maxsize=100_000)
def role_of(path: str) -> FileRole:
    """A file's role. `path` is relative to the project, with forward slashes."""
    if _NOISE.search(path):
        return FileRole.NOISE
    if not family_of(path):
        return FileRole.TEXT
    if _TEST.search(path):
        return FileRole.TEST
    return FileRole.ASIDE if _ASIDE.search(path) else FileRole.SOURCE


@lru_cache(maxsize=100_000)
def module_of(path: str) -> str:
    """The name by which other files import this one."""
    *folders, name = path.split("/")
    stem = name.partition(".")[0]
    return folders[-1] if folders and (stem in ("__init__", "index", "mod") or name.endswith(".go")) else stem


@lru_cache(maxsize=100_000)
def subject_of(test: str) -> str:
    """The name of the module that a test file is named after."""
    return re.sub(r"^(?:unit)?test_|_(?:test|spec)s?$|Tests?$", "", test.rpartition("/")[2].partition(".")[0])
