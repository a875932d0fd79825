"""One entry of a thread, and its stored form."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from conversation.caller import Visibility
from conversation.turn_data import TurnData
from workspace.excerpt import Excerpt
from workspace.images import Picture

MESSAGE_TOOL = "add_message"


class Round(NamedTuple):
    """A model's request for more code, and what the server supplied."""

    request: str
    excerpts: Sequence[Excerpt]
    note: str


@dataclass(frozen=True)
class Turn:
    """A question, a workflow step, an agent's message or a model's answer."""

    role: Literal["user", "assistant"]
    text: str
    tool: str
    sender: str
    sender_type: str
    at: float = field(default_factory=time.time)
    visibility: Visibility = "public"
    claims: str = ""  # the caller's own findings, apart from the text so that a blind review can withhold them
    excerpts: Sequence[Excerpt] = ()
    pictures: Sequence[Picture] = ()
    rounds: Sequence[Round] = ()
    data: TurnData = field(default_factory=TurnData)
    id: int = 0  # the position in its thread, from 1; 0 until stored

    @property
    def shown(self) -> list[Excerpt]:
        """Every excerpt that went with it, including those that the model asked for."""
        return [*self.excerpts, *(excerpt for round_ in self.rounds for excerpt in round_.excerpts)]

    def to_json(self) -> dict[str, Any]:
        """The stored form, which leaves out empty fields."""
        optional = {
            "claims": self.claims,
            "excerpts": _excerpts_to_json(self.excerpts),
            "pictures": [picture._asdict() for picture in self.pictures],
            "rounds": [r._asdict() | {"excerpts": _excerpts_to_json(r.excerpts)} for r in self.rounds],
            "data": self.data.to_json(),
        }
        always = ("role", "text", "tool", "sender", "sender_type", "at", "visibility")
        return {name: getattr(self, name) for name in always} | {k: v for k, v in optional.items() if v}

    @classmethod
    def from_json(cls, value: Mapping[str, Any], position: int = 0) -> Self:
        """Read the stored form. `position` becomes its id."""
        fields: dict[str, Any] = dict(value, id=position)
        if "data" in value:
            fields["data"] = TurnData.from_json(value["data"])
        if "excerpts" in value:
            fields["excerpts"] = [Excerpt(**excerpt) for excerpt in value["excerpts"]]
        if "pictures" in value:
            fields["pictures"] = [Picture(**picture) for picture in value["pictures"]]
        if "rounds" in value:
            fields["rounds"] = [
                Round(r["request"], [Excerpt(**excerpt) for excerpt in r["excerpts"]], r["note"])
                for r in value["rounds"]
            ]
        return cls(**fields)


def _excerpts_to_json(excerpts: Sequence[Excerpt]) -> list[dict[str, Any]]:
    names = ("path", "text", "start", "whole", "origin", "reason")
    return [{name: getattr(excerpt, name) for name in names} for excerpt in excerpts]
