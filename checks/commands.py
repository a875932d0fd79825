"""The `[check]` table of `.confer.toml`, and the user's trust in it."""

import hashlib
import os
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from conf.folders import Folders
from foundation.errors import ConfigError, RefusedError, describe_invalid
from workspace.project_file import ProjectFile


class Commands(BaseModel):
    """The `[check]` table: a project's own commands, and what they need."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    lint: str = ""
    test: str = ""
    coverage: str = ""  # for tools that write their report in a step of its own
    reports: tuple[str, ...] = ()  # globs, for tools that cannot be told to write to {reports}
    read: tuple[str, ...] = ()  # further folders that the sandbox shows, read-only
    env: dict[str, str] = {}

    @field_validator("reports")
    @classmethod
    def _stay_inside(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        if any(not PurePosixPath(glob).parts or Path(glob).anchor or ".." in glob for glob in globs):
            raise ValueError("each must be a pattern inside the project")
        return globs


def commands_in(file: ProjectFile) -> Commands:
    """Validate a project's `[check]` table. Raises ConfigError, with the line."""
    try:
        return Commands.model_validate(file.check)
    except ValidationError as error:
        remedy = "[check] takes the commands lint, test and coverage, the lists reports and read, and the table env."
        raise file.fault(f"check.{error.errors()[0]['loc'][0]}", f"{describe_invalid(error)}. {remedy}") from None


def trusted_commands(file: ProjectFile, folders: Folders) -> Commands:
    """A project's commands, if the user has trusted this very file. Raises RefusedError otherwise."""
    commands = commands_in(file)
    granted = _granted(file.path.parent, folders)
    if file.check and granted != file.sha256:
        cause = "has changed since it was trusted" if granted else "has [check] commands that are not trusted yet"
        raise RefusedError(
            f"{file.path} {cause}, so nothing was run. The user must read them and run"
            f" `confer trust {file.path.parent}` in a terminal."
        )
    return commands


def grant(file: ProjectFile, folders: Folders) -> None:
    """Record that the user trusts the file as it is now."""
    record = _record(file.path.parent, folders)
    try:
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record.write_bytes(f"{file.sha256}\n".encode() + os.fsencode(file.path.parent) + b"\n")
    except OSError as error:
        raise ConfigError(f"Cannot write {record}: {error.strerror}. Check the folder's permissions.") from None


def revoke(folder: Path, folders: Folders) -> bool:
    """Take back the trust in a folder. Returns whether there was any."""
    was_trusted = _granted(folder, folders) is not None
    _record(folder, folders).unlink(missing_ok=True)
    return was_trusted


def _granted(folder: Path, folders: Folders) -> str | None:
    """The hash of the file that the user trusted in this folder, if any."""
    try:
        return _record(folder, folders).read_text("utf-8", "replace").partition("\n")[0]
    except OSError:
        return None


def _record(folder: Path, folders: Folders) -> Path:
    """Where a folder's trust is recorded.

    A file for each folder, so that two `confer trust` commands cannot lose each other's work.
    """
    return folders.config / "trusted" / hashlib.sha256(os.fsencode(folder)).hexdigest()
