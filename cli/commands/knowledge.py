"""confer knowledge: the team's rules and decisions."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from cli.calls import finish, run_tool
from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.piped import read_piped
from cli.saving import save
from cli.terminal import note, plain, print_json, say, show_table
from conf.files import read_config_json
from foundation.errors import ConfigError, InputError
from knowledge import archive
from knowledge.model import GLOBAL, Knowledge
from tools.base import Reply
from tools.knowledge.access import change_knowledge
from workspace.file_access import repository_of
from workspace.project_file import NAME

# What makes a project of a folder that is in no repository.
_PROJECT_MARKS = (NAME, "pyproject.toml", "package.json", "go.mod", "Cargo.toml", "pom.xml", "Gemfile", "composer.json")

ScopeArgument = Annotated[str, typer.Argument(help="namespace:scope")]
ScopeOption = Annotated[
    str | None, typer.Option("--scope", "-s", help="Else this project's, or outside a project global:default.")
]
TextOption = Annotated[str | None, typer.Option()]
SizeOption = Annotated[str | None, typer.Option("--task-size", "--size", help="XS, S, M, L or XL.")]
ParentsOption = Annotated[
    list[str] | None, typer.Option("--parent", help="A scope to inherit from; repeat for several.")
]
YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


def _call_and_print(tool: str, show: str | Callable[[Reply], None], as_json: bool, **arguments: Any) -> None:
    """Call a knowledge tool, print its reply and exit. `show` is a printer, or a line to fill with the reply's keys."""
    body = (lambda reply: say(show.format(**reply))) if isinstance(show, str) else show
    finish(run_tool(tool, arguments, toolset="knowledge"), as_json=as_json, body=body)


def _where(scope: str | None) -> dict[str, str]:
    """The arguments for this scope, or else for the project around the working directory."""
    if scope:
        return {"scope": scope}
    here = Path.cwd()
    below_home = takewhile(lambda folder: folder not in (Path.home(), Path(here.anchor)), (here, *here.parents))
    marked = (folder for folder in below_home if any((folder / name).is_file() for name in _PROJECT_MARKS))
    project = repository_of(here) or next(marked, None)
    return {"path": str(project)} if project else {"scope": GLOBAL}


def _stored() -> Knowledge:
    return with_dispatcher(lambda dispatcher, _: dispatcher.services.knowledge.read())


def _confirm(loss: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty():
        typer.confirm(f"This deletes {plain(loss)}. Go on?", abort=True, err=True)


def namespaces(namespace: Annotated[str | None, typer.Argument()] = None, as_json: JsonFlag = False) -> None:
    """List namespaces, their scopes and their parents."""

    def show(reply: Reply) -> None:
        rows: list[tuple[str, str, str]] = []
        for name, found in reply["namespaces"].items():
            rows.append((name, found["description"], ""))
            rows += [(f"  {name}:{n}", s["description"], ", ".join(s["parents"])) for n, s in found["scopes"].items()]
        show_table(["Name", "Description", "Parents"], rows)

    _call_and_print("get_namespaces", show, as_json, namespace=namespace, style="details")


def create_namespace(name: str, description: str, as_json: JsonFlag = False) -> None:
    """Create a namespace, with its default scope."""
    _call_and_print(
        "create_namespace", "Created {name}, with {name}:default.", as_json, name=name, description=description
    )


def update_namespace(
    name: str, new_name: TextOption = None, description: TextOption = None, as_json: JsonFlag = False
) -> None:
    """Rename or describe a namespace."""
    _call_and_print(
        "update_namespace", "Updated {name}.", as_json, name=name, new_name=new_name, description=description
    )


def delete_namespace(name: str, yes: YesFlag = False, as_json: JsonFlag = False) -> None:
    """Delete a namespace with its scopes and entries."""
    _confirm(f"{name} with all its scopes and entries", yes)
    _call_and_print(
        "delete_namespace", "Deleted {name}. Scopes: {scopes_count}; entries: {knowledge_count}.", as_json, name=name
    )


def create_scope(
    scope: ScopeArgument, description: str, parents: ParentsOption = None, as_json: JsonFlag = False
) -> None:
    """Create a scope."""
    _call_and_print("create_scope", "Created {scope}.", as_json, scope=scope, description=description, parents=parents)


def update_scope(
    scope: ScopeArgument,
    new_scope: TextOption = None,
    description: TextOption = None,
    parents: ParentsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Rename or describe a scope, or replace its parents (`--parent default` leaves only that one)."""
    changes = {"new_scope": new_scope, "description": description, "parents": parents}
    _call_and_print("update_scope", "Updated {scope}.", as_json, scope=scope, **changes)


def delete_scope(scope: ScopeArgument, yes: YesFlag = False, as_json: JsonFlag = False) -> None:
    """Delete a scope with its entries."""
    _confirm(f"{scope} with all its entries", yes)
    _call_and_print("delete_scope", "Deleted {scope}. Entries: {knowledge_deleted}.", as_json, scope=scope)


def write(
    context: Annotated[str, typer.Option("--context", "-c", help="Keywords to find it by.")],
    content: Annotated[str | None, typer.Argument(help="The rule; or pipe it in.")] = None,
    scope: ScopeOption = None,
    task_size: SizeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Record a rule or decision, and print its id."""
    content = content if content not in (None, "-") else read_piped(wait=content == "-").strip()
    entry = _where(scope) | {"content": content, "context": context, "task_size": task_size}
    _call_and_print("write_knowledge", "{id}", as_json, **entry)


def update(
    id: str,
    content: TextOption = None,
    context: TextOption = None,
    scope: TextOption = None,
    task_size: SizeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Change or move an entry. `--task-size none` clears its size."""
    changes = {"content": content, "context": context, "scope": scope, "task_size": task_size}
    _call_and_print("update_knowledge", "Updated {id} in {scope}.", as_json, id=id, **changes)


def delete(id: str, as_json: JsonFlag = False) -> None:
    """Delete an entry. Those that it suppressed return."""
    _call_and_print("delete_knowledge", "Deleted {id}.", as_json, id=id)


def resolve(active_id: str, suppressed_ids: list[str], as_json: JsonFlag = False) -> None:
    """Keep the first entry, and hide the others from every search."""
    ids = {"active_id": active_id, "suppressed_ids": suppressed_ids}
    _call_and_print("resolve_knowledge_conflict", "{active_id} now stands alone.", as_json, **ids)


def search(
    queries: list[str], scope: ScopeOption = None, task_size: SizeOption = None, as_json: JsonFlag = False
) -> None:
    """Search a scope and its ancestors. Each argument is a query, all of whose words must match."""

    def show(reply: Reply) -> None:
        rows = [(key, name, text) for name, found in reply.items() if ":" in name for key, text in found.items()]
        if rows:
            show_table(["Id", "Scope", "Content"], rows)
        else:
            note("Nothing matches.")

    _call_and_print("get_task_context", show, as_json, queries=queries, task_size=task_size, **_where(scope))


def listing(scope: Annotated[str | None, typer.Argument()] = None, as_json: JsonFlag = False) -> None:
    """List all entries, or one scope's own, suppressed ones too."""
    knowledge = _stored()
    only = scope and knowledge.scope(scope)
    entries = [entry for entry in knowledge.entries.values() if only in (None, entry.scope)]
    if as_json:
        print_json({"entries": list(map(asdict, entries))})
    else:
        rows = [(e.id, e.scope, e.task_size or "", ", ".join(e.suppressed_by), e.context, e.content) for e in entries]
        show_table(["Id", "Scope", "Size", "Suppressed by", "Keywords", "Content"], rows)


def export(file: Annotated[Path | None, typer.Argument(help="Else standard output.")] = None) -> None:
    """Write all knowledge as JSON."""
    document = archive.export(_stored())
    if file is None or str(file) in ("-", "/dev/stdout"):
        print_json(document)
        return
    try:
        save(file, (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace"))
    except ConfigError as error:
        raise InputError(str(error)) from error
    note(f"Exported to {file}. Entries: {len(document['entries']):,}.")


def import_(
    file: Annotated[Path, typer.Argument(help="An export, or - for standard input.")],
    replace: Annotated[bool, typer.Option("--replace", help="Delete whatever the file lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Also undo edits made since the export.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add an export, wholly or not at all. It updates what has the same name or id, unless that is newer."""
    try:
        parsed = archive.parse(json.loads(read_piped(wait=True)) if str(file) == "-" else read_config_json(file))
    except ConfigError as error:
        raise InputError(str(error)) from None
    except (ValueError, RecursionError):
        raise InputError("The input is not JSON. Give what `confer knowledge export` wrote.") from None
    counts = {"scopes_count": len(parsed.scopes), "knowledge_count": len(parsed.entries)}

    def restore(knowledge: Knowledge) -> Reply:
        archive.restore(knowledge, parsed, replacing=replace, overwriting=overwrite)
        return counts

    with_dispatcher(
        lambda dispatcher, caller: change_knowledge(
            dispatcher.services, caller, "import_knowledge", restore, replace=replace
        )
    )
    if as_json:
        print_json(counts)
    else:
        say(f"Imported. Scopes: {len(parsed.scopes):,}; entries: {len(parsed.entries):,}.")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Keep the team's rules and decisions.", no_args_is_help=True)
    on_entries = (write, search, update, delete, resolve, export)
    on_scopes = (namespaces, create_namespace, update_namespace, delete_namespace, create_scope, update_scope)
    for command in (*on_entries, *on_scopes, delete_scope):
        group.command()(command)
    group.command("import")(import_)
    group.command("list")(listing)
    app.add_typer(group, name="knowledge")
