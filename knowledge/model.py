"""Namespaces, scopes and entries, and the rules that hold between them."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Final, Literal, Self

from foundation.errors import InputError, NotFoundError
from knowledge.words import count_stems

TaskSize = Literal["XS", "S", "M", "L", "XL"]

GLOBAL: Final = "global:default"
CONTENT_CHARS: Final = 20_000
LABEL_CHARS: Final = 1_000  # a description, or an entry's keywords
SCOPES: Final = 1_000

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_NAME_RULE = "up to 64 letters, digits, '-', '_' or '.', starting with a letter or digit"


@dataclass(frozen=True)
class Scope:
    """A named group of entries, which also sees those of its parents."""

    description: str
    parents: tuple[str, ...] = ()  # besides its namespace's default scope


@dataclass(frozen=True)
class KnowledgeEntry:
    """One stored rule or decision. `context` holds its keywords."""

    scope: str
    content: str
    context: str
    task_size: TaskSize | None = None
    id: str = field(default_factory=lambda: f"kn_{secrets.token_hex(6)}")
    suppressed_by: tuple[str, ...] = ()
    author: str = ""
    updated_at: float = field(default_factory=time.time)

    @cached_property
    def keywords(self) -> Counter[str]:
        return count_stems(self.context)

    @cached_property
    def words(self) -> Counter[str]:
        return count_stems(self.content)

    @property
    def gist(self) -> str:
        """The text that is embedded."""
        return f"{self.context}. {self.content}"

    @property
    def source(self) -> str:
        return f"{self.scope}/{self.id}"


def namespace_name(given: str) -> str:
    """A namespace's name in its stored form. Raises InputError."""
    name = given.strip().lower()
    if not _NAME.fullmatch(name):
        raise InputError(f"{given[:80]!r} is not a namespace name. Use {_NAME_RULE}.")
    return name


def scope_name(given: str) -> str:
    """A scope's name in its stored form. Raises InputError."""
    parts = given.strip().lower().split(":")
    if len(parts) != 2 or not all(map(_NAME.fullmatch, parts)):
        raise InputError(
            f"{given[:140]!r} is not a scope name. Write namespace:scope, as in {GLOBAL}; each part is {_NAME_RULE}."
        )
    return ":".join(parts)


def namespace_of(scope: str) -> str:
    return scope.partition(":")[0]


def default_of(name: str) -> str:
    return f"{namespace_of(name)}:default"


@dataclass
class Knowledge:
    """All namespaces, scopes and entries at one moment.

    A change works on a copy, so one that raises half-way leaves no trace.
    """

    namespaces: dict[str, str] = field(default_factory=lambda: {"global": "Knowledge for every project"})
    scopes: dict[str, Scope] = field(default_factory=lambda: {GLOBAL: Scope("Part of every search")})
    entries: dict[str, KnowledgeEntry] = field(default_factory=dict)  # oldest first

    def copy(self) -> Self:
        return type(self)(dict(self.namespaces), dict(self.scopes), dict(self.entries))

    def namespace(self, given: str) -> str:
        """The stored name of a namespace. Raises NotFoundError."""
        name = namespace_name(given)
        if name not in self.namespaces:
            raise _unknown("namespace", name, self.namespaces)
        return name

    def scope(self, given: str) -> str:
        """The stored name of a scope. Raises NotFoundError."""
        name = scope_name(given)
        if name not in self.scopes:
            raise _unknown("scope", name, self.scopes, namespace_of(name) in self.namespaces)
        return name

    def entry(self, given: str) -> KnowledgeEntry:
        entry = self.entries.get(given.strip())
        if entry is None:
            raise NotFoundError(f"There is no knowledge entry {given[:80]!r}. Find its id with get_task_context.")
        return entry

    def scopes_in(self, namespace: str) -> list[str]:
        return sorted(scope for scope in self.scopes if namespace_of(scope) == namespace)

    def parents(self, scope: str) -> list[str]:
        implied = [] if scope == default_of(scope) else [default_of(scope)]
        return [*self.scopes[scope].parents, *implied]

    def visible_from(self, *scopes: str) -> list[KnowledgeEntry]:
        """The entries of these scopes, their ancestors and `global:default`, without the suppressed ones."""
        lineage = set[str]()
        pending = [*map(self.scope, scopes), GLOBAL]
        while pending:
            current = pending.pop()
            if current not in lineage:
                lineage.add(current)
                pending += self.parents(current)
        return [entry for entry in self.entries.values() if entry.scope in lineage and not entry.suppressed_by]

    def create_namespace(self, given: str, description: str) -> str:
        name = _unused("namespace", namespace_name(given), self.namespaces)
        self.put_namespace(name, description)
        return name

    def put_namespace(self, name: str, description: str) -> None:
        """Add or describe a namespace, and give it its default scope."""
        self.namespaces[name] = _text("description", description, LABEL_CHARS)
        if default_of(name) not in self.scopes:
            self.put_scope(default_of(name), "Shared by every scope of the namespace", ())

    def update_namespace(self, given: str, new_name: str | None, description: str | None) -> str:
        """Rename or describe a namespace, and return its name. Its scopes and entries follow it."""
        old = self.namespace(given)
        name = namespace_name(new_name or old)
        if name != old:
            _refuse_if(old == "global", "The namespace global cannot be renamed: it is part of every search.")
            self.namespaces[_unused("namespace", name, self.namespaces)] = self.namespaces.pop(old)
            self._rename({scope: name + scope.removeprefix(old) for scope in self.scopes_in(old)})
        self.put_namespace(name, description or self.namespaces[name])
        return name

    def delete_namespace(self, given: str) -> tuple[int, int]:
        """Delete a namespace. Returns how many scopes and entries went with it."""
        name = self.namespace(given)
        _refuse_if(name == "global", "The namespace global cannot be deleted. Delete its entries or other scopes.")
        del self.namespaces[name]
        scopes = self.scopes_in(name)
        return len(scopes), self._delete_scopes(set(scopes))

    def create_scope(self, given: str, description: str, parents: Sequence[str]) -> str:
        """Add a scope under a name that is not taken, and return that name."""
        name = _unused("scope", scope_name(given), self.scopes)
        self.put_scope(name, description, parents)
        self.check_scopes()
        return name

    def put_scope(self, name: str, description: str, parents: Sequence[str]) -> None:
        """Add or replace a scope.

        A parent without a namespace is in the scope's own. Follow this with `check_scopes`.
        """
        self.namespace(namespace_of(name))
        implied = default_of(name) if name != default_of(name) else None
        full = [scope_name(given if ":" in given else f"{namespace_of(name)}:{given.strip()}") for given in parents]
        named = tuple(parent for parent in dict.fromkeys(full) if parent != implied)
        _refuse_if(name == GLOBAL and named, f"{GLOBAL} is the root of every search, so it cannot have parents.")
        self.scopes[name] = Scope(_text("description", description, LABEL_CHARS), named)
        _refuse_if(len(self.scopes) > SCOPES, f"There can be at most {SCOPES:,} scopes. Delete some first.")

    def check_scopes(self) -> None:
        """Raise if a parent is missing, or the parents form a cycle."""
        _refuse_cycles("parents", {name: list(map(self.scope, self.parents(name))) for name in self.scopes})

    def update_scope(
        self, given: str, new_scope: str | None, description: str | None, parents: Sequence[str] | None
    ) -> str:
        """Change what is given of a scope, and return its name. Its entries and children follow a rename."""
        old = self.scope(given)
        name = scope_name(new_scope or old)
        before = self.scopes[old]
        self.put_scope(old, description or before.description, before.parents if parents is None else parents)
        if name != old:
            _refuse_if(old == default_of(old), f"{old} is a default scope, which keeps its name. Rename the namespace.")
            self._rename({old: _unused("scope", name, self.scopes)})
            self.put_scope(name, self.scopes[name].description, self.scopes[name].parents)
        self.check_scopes()
        return name

    def delete_scope(self, given: str) -> int:
        """Delete a scope. Returns how many entries went with it."""
        name = self.scope(given)
        _refuse_if(name == default_of(name), f"{name} is a default scope, which cannot be deleted on its own.")
        return self._delete_scopes({name})

    def put_entry(self, entry: KnowledgeEntry) -> KnowledgeEntry:
        """Validate an entry, and add it or replace the one with its id."""
        _refuse_if(not _NAME.fullmatch(entry.id.lower()), f"{entry.id[:80]!r} is not an id. Use {_NAME_RULE}.")
        _text("content", entry.content, CONTENT_CHARS)
        _text("context", entry.context, LABEL_CHARS)
        self.entries[entry.id] = replace(entry, scope=self.scope(entry.scope))
        return self.entries[entry.id]

    def delete_entries(self, ids: set[str]) -> None:
        """Delete entries. Whatever they alone suppressed comes back."""
        self.entries = {key: entry for key, entry in self.entries.items() if key not in ids}
        for entry in [entry for entry in self.entries.values() if not ids.isdisjoint(entry.suppressed_by)]:
            others = tuple(winner for winner in entry.suppressed_by if winner not in ids)
            self.entries[entry.id] = replace(entry, suppressed_by=others)

    def resolve_conflict(self, active_id: str, suppressed_ids: Sequence[str]) -> tuple[str, list[str]]:
        """Let one entry suppress others, and return the ids of both.

        The latest word counts: a winner that had lost before is restored, so entries never hide each other.
        """
        winner = self.entry(active_id)
        losers = {entry.id: entry for entry in map(self.entry, suppressed_ids)}
        _refuse_if(winner.id in losers, f"{winner.id} cannot suppress itself. Take it out of suppressed_ids.")
        self.entries[winner.id] = replace(winner, suppressed_by=())
        for key, loser in losers.items():
            self.entries[key] = replace(loser, suppressed_by=tuple(dict.fromkeys((*loser.suppressed_by, winner.id))))
        return winner.id, list(losers)

    def check_conflicts(self) -> None:
        """Raise if a suppressing entry is missing, or entries suppress each other in a cycle."""
        winners = {key: [self.entry(by).id for by in entry.suppressed_by] for key, entry in self.entries.items()}
        _refuse_cycles("suppressed entries", winners)

    def _rename(self, names: dict[str, str]) -> None:
        self.scopes = {
            names.get(name, name): replace(scope, parents=tuple(names.get(parent, parent) for parent in scope.parents))
            for name, scope in self.scopes.items()
        }
        self.entries |= {key: replace(e, scope=names[e.scope]) for key, e in self.entries.items() if e.scope in names}

    def _delete_scopes(self, names: set[str]) -> int:
        self.scopes = {
            name: replace(scope, parents=tuple(parent for parent in scope.parents if parent not in names))
            for name, scope in self.scopes.items()
            if name not in names
        }
        ids = {entry.id for entry in self.entries.values() if entry.scope in names}
        self.delete_entries(ids)
        return len(ids)


def _refuse_if(condition: object, message: str) -> None:
    if condition:
        raise InputError(message)


def _refuse_cycles(kind: str, links: dict[str, list[str]]) -> None:
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise InputError(f"That would make a cycle of {kind}: {cycle}. Remove one of those links.") from None


def _text(name: str, text: str, limit: int) -> str:
    _refuse_if(not text.strip(), f"The {name} is empty. Give some text.")
    _refuse_if(len(text) > limit, f"The {name} has {len(text):,} characters, and the limit is {limit:,}. Shorten it.")
    return text


def _unused(kind: str, name: str, taken: Iterable[str]) -> str:
    if name in taken:
        raise InputError(f"The {kind} {name} already exists. Update it, or choose another name.", code="ALREADY_EXISTS")
    return name


def _unknown(kind: str, name: str, known: Iterable[str], has_namespace: bool = True) -> NotFoundError:
    hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, list(known), 1, 0.8))
    remedy = f"create_{kind}" if has_namespace else "create_namespace, which also makes its default scope"
    return NotFoundError(f"There is no {kind} {name}.{hint} See get_namespaces, or call {remedy}.")
