"""Which files a call may read. Every route to the disk asks here, with the resolved path."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from urllib.parse import unquote, urlsplit

_SYSTEM_FOLDERS = ("/etc", "/private/etc", "/proc", "/sys", "/dev", "/boot", "/run/secrets", "/var/run/secrets")
_WINDOWS_FOLDER = re.compile(r"[a-z]:/windows(?:/|$)")
_CREDENTIAL_FOLDERS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", "keychains"),
    *(".config/gcloud", ".config/gh"),
)
_SSH_KEYS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_EXTENSIONS = ("pem", "key", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate", "tfstate.backup", "tfvars")
_DATA_EXTENSIONS = ("json", "toml", "yaml", "yml")
# MCP clients' configs hold keys, and so do their backups.
_CLIENT_CONFIGS = (
    *(".claude.json", "claude_desktop_config.json", ".codex/config.toml", ".gemini/settings.json"),
    ".cursor/mcp.json",
)
_CREDENTIAL_FILES = (
    *(".env", ".envrc", ".env.*", ".env_*", ".env-*", ".env~*", "*.env", ".dev.vars"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".vault-token"),
    *(".my.cnf", ".s3cfg", ".*_history", "kubeconfig", "credentials", ".credentials"),
    *("client_secret*.json", "service-account*.json", "service_account*.json"),
    *(".docker/config.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"),
    *(f"{dot}credentials.{extension}" for dot in ("", ".") for extension in (*_DATA_EXTENSIONS, "xml", "ini")),
    *(f"secrets.{extension}" for extension in _DATA_EXTENSIONS),
    *(f"*.{extension}" for extension in _KEY_EXTENSIONS),
    *(config + backup for config in _CLIENT_CONFIGS for backup in ("", ".*")),
)
_SSH_KEY_FILES = tuple(key + label for key in _SSH_KEYS for label in ("", "_*", "-*"))

# The one list of credential files, which CLIs are given as well. A glob matches at any depth.
# Stars are the only wildcards, since every CLI reads those alike.
CREDENTIAL_GLOBS = (*(f"{folder}/**" for folder in _CREDENTIAL_FOLDERS), *_CREDENTIAL_FILES, *_SSH_KEY_FILES)


def _any_of(globs: tuple[str, ...], star: str = "[^/]*") -> str:
    return "|".join(re.escape(glob).replace(r"\*", star) for glob in globs)


_CREDENTIAL_FOLDER = re.compile(rf"(?:^|/)(?:{_any_of(_CREDENTIAL_FOLDERS)})(?:/|$)")
_CREDENTIAL_FILE = re.compile(rf"(?:^|/)(?:{_any_of(_CREDENTIAL_FILES)})$")
# With an extension it is a public key or source code, such as id_rsa_work.pub.
_SSH_KEY_FILE = re.compile(rf"(?:^|/)(?:{_any_of(_SSH_KEY_FILES, star='[^/.]*')})$")
_ENV_FOLDER = re.compile(r"(?:^|/)\.env[._~-][^/]*/")
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)$")


def is_credential_path(path: str) -> bool:
    """Whether a path is a credential file's. Judged by name alone, so it also serves for paths in a diff."""
    path = path.replace("\\", "/").lower()
    if _CREDENTIAL_FOLDER.search(path):
        return True
    if _TEMPLATE.search(path):
        return False
    return any(pattern.search(path) for pattern in (_CREDENTIAL_FILE, _SSH_KEY_FILE, _ENV_FOLDER))


class Denial(StrEnum):
    """Why a path is off limits. The value is the wording for people."""

    OUTSIDE_ROOTS = "outside CONFER_ROOTS; pass its content in inline_files"
    SYSTEM = "system file"
    GIT_DATA = "git's own data"
    CREDENTIAL = "credential file"


@dataclass(frozen=True)
class FileAccess:
    """One caller's rules for reading the disk."""

    base: Path  # relative paths start here
    roots: tuple[Path, ...] | None = None  # a remote caller's folders; None for a local caller
    private: tuple[Path, ...] = ()  # Confer's own keys and stores
    secrets: tuple[str, ...] = ()  # values to mask wherever they appear
    # The process's variables, by which git finds the user's own ignore rules.
    environment: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False, compare=False)

    def locate(self, name: str) -> Path:
        """The absolute path as it was spelled, with links not yet followed."""
        name = name.strip()
        if len(name) > 1 and name[0] == name[-1] and name[0] in "\"'`":
            name = name[1:-1]
        if name.startswith("file://"):
            name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path))
        return self.base / os.path.expanduser(name.replace("\0", "\ufffd"))  # noqa: PTH111 - never raises

    def resolve(self, name: str) -> Path:
        return Path(os.path.realpath(self.locate(name)))

    def denial_reason(self, path: Path) -> Denial | None:
        """Why this resolved file or folder is off limits, if it is."""
        if self.roots is not None and not any(path.is_relative_to(root) for root in self.roots):
            return Denial.OUTSIDE_ROOTS
        spelled = path.as_posix().lower()
        if f"{spelled}/".startswith(tuple(f"{top}/" for top in _SYSTEM_FOLDERS)) or _WINDOWS_FOLDER.match(spelled):
            return None if spelled.startswith("/dev/shm/") else Denial.SYSTEM
        if "/.git/" in f"{spelled}/":
            return Denial.GIT_DATA
        if is_credential_path(spelled) or any(path.is_relative_to(folder) for folder in self.private):
            return Denial.CREDENTIAL
        return None


def is_home_or_drive(folder: Path) -> bool:
    return folder in (Path.home(), Path.home().parent, Path(folder.anchor))


def repository_of(path: Path) -> Path | None:
    """The git work tree around a path. A home folder kept in git is not a project."""
    for folder in (path, *path.parents):
        if os.path.exists(folder / ".git"):  # noqa: PTH110 - never raises
            return None if folder in (Path.home(), Path(folder.anchor)) else folder
    return None
