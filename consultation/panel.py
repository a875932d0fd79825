"""Which models a question is put to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from consultation.log import CallLog
from consultation.question import Asker, Invitation, Question
from consultation.resources import Resources
from conversation.panels import members_of
from conversation.turn_data import JsonObject
from conversation.turns import Turn
from foundation.errors import InputError
from providers.types import Category, Model

_AUTO_PANEL = 3


@dataclass(frozen=True)
class Panelist:
    """A member of the panel, with its model resolved. A lone model is a panel of one."""

    label: str  # the model's name, and whatever else tells it apart from the other members
    model: Model
    invitation: Invitation


async def resolve_model(name: str, category: Category, asker: Asker, resources: Resources, log: CallLog) -> Model:
    """The model that a name, an alias or `auto` means."""
    model = await resources.models.resolve(name.strip(), category, programs=asker.may_run_programs)
    if model.caveat:
        log.warn(model.caveat)
    return model


async def resolve_panel(question: Question, resources: Resources, log: CallLog) -> list[Panelist]:
    """The members to ask: those that the question names, else the thread's last model, else the default one."""
    asker = question.asker
    if not question.panel:
        name = question.model or asker.thread.latest(lambda data: data.model) or resources.settings.default_model
        model = await resolve_model(name, question.category, asker, resources, log)
        return [Panelist(model.name, model, Invitation(name))]
    invitations = list(question.panel)
    names = [invitation.model for invitation in invitations]
    if question.model and question.model not in ("auto", *names):
        log.warn(f"`models` names the panel, so `model` ({question.model}) was not asked.")
    named = {
        name: await resolve_model(name, question.category, asker, resources, log)
        for name in names
        if name.lower() != "auto"
    }
    open_places = sum(name not in named for name in names)
    is_whole_panel = open_places == len(invitations) == 1  # a lone `auto` stands for several
    picks = await _pick(_AUTO_PANEL if is_whole_panel else open_places, list(named.values()), asker, resources, log)
    if is_whole_panel:
        invitations *= len(picks)
    picked = iter(picks * len(invitations))
    return _labelled([(named.get(invitation.model) or next(picked), invitation) for invitation in invitations])


def panel_to_json(panel: Sequence[Panelist]) -> list[JsonObject] | None:
    """A panel as a turn stores it, for a follow-up to ask again. None for a lone model."""
    if len(panel) == 1:
        return None
    return [vars(replace(member.invitation, model=member.model.id)) for member in panel]


def panel_of(answer: Turn) -> list[Invitation]:
    """The panel that was asked for an answer, with any members that failed. Empty for a lone model."""
    if answer.data.panel:
        return [Invitation(**member) for member in answer.data.panel]
    if answer.data.model:
        return []
    # An older thread has only the names of those who answered.
    return [Invitation(name) for name in members_of(answer.sender, answer.sender_type)]


async def _pick(count: int, taken: Sequence[Model], asker: Asker, resources: Resources, log: CallLog) -> list[Model]:
    """Up to `count` strong models for `auto`, other than those that were named if there are any."""
    if not count:
        return []
    strong = await resources.models.strongest(count + len(taken), programs=asker.may_run_programs)
    picks = ([model for model in strong if model not in taken] or strong)[:count]
    if not picks:
        raise InputError("No model could be picked for `auto`. Name the models; listmodels shows them.")
    if len(picks) < count:
        log.warn(f"`auto` wanted {count} different models and found {len(picks)}.")
    return picks


def _labelled(chosen: Sequence[tuple[Model, Invitation]]) -> list[Panelist]:
    """Give each member the shortest label that no other has: its name, then provider, stance or a number."""
    panel = []
    uses = Counter[str]()
    for model, invitation in chosen:
        namesakes = [(other, invited) for other, invited in chosen if other.name == model.name]
        label = model.id if any(other.id != model.id for other, _ in namesakes) else model.name
        if any(other.id == model.id and invited.stance != invitation.stance for other, invited in namesakes):
            label += f":{invitation.stance}"
        uses[label] += 1
        panel.append(Panelist(label if uses[label] == 1 else f"{label}#{uses[label]}", model, invitation))
    return panel
