"""Knowledge as one JSON document, for backups, review and moving between stores."""

from dataclasses import asdict, replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from foundation.errors import InputError, describe_invalid
from foundation.text import first_of
from knowledge.model import Knowledge, KnowledgeEntry, Scope, namespace_name, scope_name


class Archive(BaseModel):
    """The document that `confer knowledge export` writes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    confer_knowledge: Literal[1]  # the format's version
    namespaces: dict[str, str] = {}
    scopes: dict[str, Scope] = {}
    entries: list[KnowledgeEntry] = []


def export(knowledge: Knowledge) -> dict[str, Any]:
    """All knowledge as an archive's JSON."""
    return {
        "confer_knowledge": 1,
        "namespaces": dict(sorted(knowledge.namespaces.items())),
        "scopes": {name: asdict(scope) for name, scope in sorted(knowledge.scopes.items())},
        "entries": [asdict(entry) for entry in knowledge.entries.values()],
    }


def parse(document: Any) -> Archive:
    """Validate an archive's JSON. Raises InputError."""
    try:
        archive = Archive.model_validate(document)
    except ValidationError as error:
        remedy = "Give a file that `confer knowledge export` of this release wrote."
        raise InputError(f"This is not an export of knowledge. {describe_invalid(error)}. {remedy}") from None
    if len({entry.id for entry in archive.entries}) < len(archive.entries):
        raise InputError("Two entries of the file have the same id. Remove one of those ids.")
    return archive


def restore(knowledge: Knowledge, archive: Archive, *, replacing: bool, overwriting: bool = False) -> None:
    """Add the archive over what has the same name or id; with `replacing`, all else goes.

    An entry that was edited after the export is lost only with `replacing` or `overwriting`.
    """
    if not (replacing or overwriting):
        _refuse_to_undo_edits(knowledge, archive)
    if replacing:
        empty = Knowledge()
        knowledge.namespaces = empty.namespaces
        knowledge.scopes = empty.scopes
        knowledge.entries = empty.entries
    for name, description in archive.namespaces.items():
        knowledge.put_namespace(namespace_name(name), description)
    for name, scope in archive.scopes.items():
        knowledge.put_scope(scope_name(name), scope.description, scope.parents)
    knowledge.check_scopes()
    for entry in archive.entries:
        try:
            knowledge.put_entry(entry)
        except InputError as error:
            raise InputError(f"Entry {entry.id[:80]} cannot be imported. {error}") from None
    knowledge.check_conflicts()


def _refuse_to_undo_edits(knowledge: Knowledge, archive: Archive) -> None:
    edited = []
    for entry in archive.entries:
        stored = knowledge.entries.get(entry.id)
        if stored is None or stored.updated_at <= entry.updated_at:
            continue
        if replace(stored, updated_at=entry.updated_at, author=entry.author) != entry:
            edited.append(entry.id)
    if edited:
        raise InputError(
            f"Nothing was imported, because it would undo later edits of {first_of(edited)}."
            " Take those entries out of the file, or add --overwrite."
        )
