"""The tools that arrange knowledge into namespaces and scopes."""

from typing import Literal

from pydantic import Field

from conversation.caller import Caller
from knowledge.model import SCOPES, Knowledge
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.knowledge.access import writing_tool

Style = Literal["short", "long", "details"]


class GetNamespaces(Arguments):
    """Which namespaces to list, and in how much detail."""

    namespace: str | None = None
    style: Style = Field("short", description="long adds scopes; details adds their parents")


class NamespaceRequest(Arguments):
    """One namespace, by its name."""

    name: str


class CreateNamespace(NamespaceRequest):
    """A new namespace."""

    description: str


class UpdateNamespace(NamespaceRequest):
    """A namespace's new name or description."""

    new_name: str | None = None
    description: str | None = None


class ScopeRequest(Arguments):
    """One scope, by its full name."""

    scope: str = Field(description="namespace:scope")


class CreateScope(ScopeRequest):
    """A new scope, and those that it inherits from."""

    description: str
    parents: list[str] = Field([], description="Scopes to inherit from", max_length=SCOPES)


class UpdateScope(ScopeRequest):
    """The fields of a scope to replace. The others stay."""

    new_scope: str | None = None
    description: str | None = None
    parents: list[str] | None = Field(None, description="Replaces the present ones", max_length=SCOPES)


def _namespace(knowledge: Knowledge, name: str, style: Style) -> Reply:
    scopes = {
        scope.partition(":")[2]: {"description": knowledge.scopes[scope].description}
        | ({"parents": knowledge.parents(scope)} if style == "details" else {})
        for scope in knowledge.scopes_in(name)
    }
    return {"description": knowledge.namespaces[name]} | ({} if style == "short" else {"scopes": scopes})


def _scope(knowledge: Knowledge, name: str) -> Reply:
    return {"scope": name, "description": knowledge.scopes[name].description, "parents": knowledge.parents(name)}


async def get_namespaces(request: GetNamespaces, call: Call) -> Reply:
    knowledge = await call.services.knowledge.read()
    names = [knowledge.namespace(request.namespace)] if request.namespace else sorted(knowledge.namespaces)
    return {"namespaces": {name: _namespace(knowledge, name, request.style) for name in names}}


def create_namespace(knowledge: Knowledge, request: CreateNamespace, _: Caller) -> Reply:
    name = knowledge.create_namespace(request.name, request.description)
    return {"name": name} | _namespace(knowledge, name, "long")


def update_namespace(knowledge: Knowledge, request: UpdateNamespace, _: Caller) -> Reply:
    name = knowledge.update_namespace(request.name, request.new_name, request.description)
    return {"name": name} | _namespace(knowledge, name, "long")


def delete_namespace(knowledge: Knowledge, request: NamespaceRequest, _: Caller) -> Reply:
    name = knowledge.namespace(request.name)
    scopes, entries = knowledge.delete_namespace(name)
    return {"name": name, "scopes_count": scopes, "knowledge_count": entries}


def create_scope(knowledge: Knowledge, request: CreateScope, _: Caller) -> Reply:
    return _scope(knowledge, knowledge.create_scope(request.scope, request.description, request.parents))


def update_scope(knowledge: Knowledge, request: UpdateScope, _: Caller) -> Reply:
    name = knowledge.update_scope(request.scope, request.new_scope, request.description, request.parents)
    return _scope(knowledge, name)


def delete_scope(knowledge: Knowledge, request: ScopeRequest, _: Caller) -> Reply:
    name = knowledge.scope(request.scope)
    return {"scope": name, "knowledge_deleted": knowledge.delete_scope(name)}


TOOLS = [
    SimpleTool(
        name="get_namespaces",
        description="List the namespaces and scopes that hold the team's knowledge. Look here before creating one.",
        request=GetNamespaces,
        answer=get_namespaces,
        permission="read",
    ),
    writing_tool(
        "create_namespace",
        "Create a namespace for a product or team, with its scope NAME:default.",
        CreateNamespace,
        create_namespace,
    ),
    writing_tool(
        "update_namespace", "Rename or describe a namespace. Its contents follow.", UpdateNamespace, update_namespace
    ),
    writing_tool(
        "delete_namespace", "Delete a namespace with all its scopes and knowledge.", NamespaceRequest, delete_namespace
    ),
    writing_tool(
        "create_scope",
        "Create a scope. It inherits the knowledge of its parents and its namespace's default scope.",
        CreateScope,
        create_scope,
    ),
    writing_tool("update_scope", "Rename, describe or re-parent a scope.", UpdateScope, update_scope),
    writing_tool("delete_scope", "Delete a scope and its knowledge.", ScopeRequest, delete_scope),
]
