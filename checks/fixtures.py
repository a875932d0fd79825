"""Credential files that are tests' fixtures, and what of them a copy may hold."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from foundation.decoding import decode
from foundation.redaction import MASK, redact
from foundation.redaction.values import looks_random
from workspace.file_access import FileAccess, is_credential_path
from workspace.git.command import Git, GitError

_AMONG_TESTS = re.compile(
    r"(?:^|/)(?:(?:tests?|specs?|e2e|testdata|test[-_]?fixtures|fixtures|__tests__|__fixtures__)/"
    r"|(?:\.env\.test(?:ing)?|test\.env)$)"
)
# These are of no use once they are masked, so a project that commits one among its tests has made it up.
_KEY = re.compile(r"(?:^|/)(?:tests?|testdata|__tests__)/(?:.*/)?(?:[._]netrc|[^/]+\.(?:pem|key|p12|pfx|jks))$")
_WORD = re.compile(r"[\w+!@#$%^&*~-]{8,}", re.ASCII)
_STAND_IN = "REDACTED"  # without the usual brackets, which YAML would read as a list


class Fixture(NamedTuple):
    """A credential file as the tests get it."""

    name: str  # from the project's top
    content: bytes
    is_altered: bool  # it differs from the file on the disk


async def read_fixtures(git: Git, tracked: Iterable[str], root: Path, access: FileAccess) -> list[Fixture]:
    """The tracked credential files among the tests, with whatever looks like a secret masked.

    Each is read from git's index, since people fill real values into such a file and leave it uncommitted.
    """
    fixtures = []
    for name in dict.fromkeys(filter(_AMONG_TESTS.search, tracked)):
        if not is_credential_path(name) or not _may_be_fixture(root / name, access):
            continue
        try:
            staged = await git.run("cat-file", "blob", f":./{name}")
        except GitError:  # as during a merge conflict; the copy then lists it as left out
            continue
        content = staged if _KEY.search(name) else _masked(staged, name, access.secrets)
        if content is not None:
            on_disk = (root / name).read_bytes()
            fixtures.append(Fixture(name, content, content.splitlines() != on_disk.splitlines()))
    return fixtures


def _may_be_fixture(file: Path, access: FileAccess) -> bool:
    """Whether this is a plain file that only its name puts off limits."""
    is_plain = Path(os.path.realpath(file)) == file and os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113
    return is_plain and not access.denial_reason(file.parent) and file not in access.private


def _masked(content: bytes, name: str, secrets: tuple[str, ...]) -> bytes | None:
    """The file with its secrets replaced, or None if it is not text."""
    decoded = decode(content)
    if decoded is None:
        return None
    # The folder is left out of the name, as redaction is lenient with tests.
    text, _ = redact(decoded.text, secrets, PurePosixPath(name).name)
    # In a credential file, a random value is a secret under any name.
    text = _WORD.sub(lambda word: MASK if looks_random(word[0]) else word[0], text)
    return content if text == decoded.text else text.replace(MASK, _STAND_IN).encode(decoded.encoding)
