"""A request model as the flat schema that every client takes: no references, unions or nullable types.

A field's `description` is listed, and costs every agent context. Its `title` appears only in the reference.
"""

from collections.abc import Collection
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tools.arguments import Mark, without_none

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def input_schema(request: type[BaseModel], shown: Collection[Mark] = ()) -> dict[str, Any]:
    """A request's JSON schema. An argument that is not always listed appears only if its mark is in `shown`."""
    hidden = {Mark.UNLISTED, Mark.REMOTE, Mark.QUALITY}.difference(shown)
    fields = {
        name: field
        for name, field in request.model_fields.items()
        if not any(mark in field.metadata for mark in hidden)
    }
    schema: dict[str, Any] = {"type": "object", "properties": {name: _property(f) for name, f in fields.items()}}
    if required := [name for name, field in fields.items() if field.is_required()]:
        schema["required"] = required
    return schema


def _property(field: FieldInfo) -> dict[str, Any]:
    schema = _type(without_none(field.annotation))
    if field.description:
        schema["description"] = field.description
    return schema | field.json_schema_extra if isinstance(field.json_schema_extra, dict) else schema


def _type(annotation: Any) -> dict[str, Any]:
    origin = get_origin(annotation)
    if origin is Literal:
        return {"type": "string", "enum": list(get_args(annotation))}
    if origin is list:
        return {"type": "array", "items": _type(without_none(get_args(annotation)[0]))}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return input_schema(annotation)
    # Free-form values are listed as JSON text, since some clients refuse an object without properties.
    return {"type": _SCALARS.get(annotation, "string")}
