"""A diff that the caller brought, split by file, so that the secret rules and citations see the real files."""

import re

from conf.redaction import MASK
from workspace.excerpt import DIFF_SUFFIX, Excerpt, Omission
from workspace.files import Gathered
from workspace.reach import CREDENTIAL, Reach, is_credential_path

DIFF_ENDINGS = (".diff", ".patch", ".changeset")
_GIT_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PLAIN_START = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_NAME = re.compile(r'^(?:diff --git .* "?b/|(?:---|\+\+\+) "?(?:[abciow]/)?|rename from "?)([^\t\n"]+)', re.MULTILINE)
# A hunk can show the middle of a key without the armour that redaction knows it by.
_KEY_LINE = re.compile(r"(?m)^([ +-]|@@ .*? @@ )[ \t\"']*[A-Za-z0-9+/=]{40,}")


def mask_key_lines(diff: str) -> str:
    return _KEY_LINE.sub(rf"\1{MASK}", diff)


def split_diff(file: Excerpt, reach: Reach) -> Gathered | None:
    """None unless the file is a whole unified diff."""
    if not (file.whole and file.path.lower().endswith(DIFF_ENDINGS)):
        return None
    preamble, *sections = (_GIT_START if _GIT_START.search(file.text) else _PLAIN_START).split(file.text)
    if not sections:
        return None
    parts = {file.path: [preamble]} if preamble.strip() else {}
    split = Gathered()
    for section in sections:
        names = [name for name in _NAME.findall(section.partition("\n@@")[0]) if name != "/dev/null"]
        path = (names[-1] if reach.roots == () else str(reach.locate(names[-1]))) if names else file.path
        if any(map(is_credential_path, names)):
            split.omitted.append(Omission(path, CREDENTIAL))
        else:
            parts.setdefault(path, []).append(mask_key_lines(section) if "PRIVATE KEY" in section else section)
    split.excerpts = [Excerpt(path + DIFF_SUFFIX, "".join(texts), 0, origin="diff") for path, texts in parts.items()]
    return split
