"""Which models a call asks."""

from collections import Counter

from consultation.question import Seat
from foundation.errors import InputError
from providers.types import Category, Model
from tools.arguments import Member, ModelRequest
from tools.call import Call

_AUTO_PANEL = 3


async def take_seats(call: Call, request: ModelRequest, category: Category) -> list[Seat]:
    if not request.models:
        name = request.model or call.thread.latest("model") or call.settings.default_model
        model = await resolve(call, name, category)
        return [Seat(model.name, model, Member(model=name))]
    members = request.models
    if request.model and request.model not in ("auto", *(member.model for member in members)):
        call.warn(f"`models` names the panel, so `model` ({request.model}) was not asked.")
    named = {m.model: await resolve(call, m.model, category) for m in members if m.model.lower() != "auto"}
    open_seats = [member for member in members if member.model not in named]
    picks: list[Model] = []
    if open_seats:
        wanted = _AUTO_PANEL if len(members) == 1 else len(open_seats)
        strong = await call.services.models.strongest(wanted + len(named), programs=call.may_run_programs)
        picks = ([model for model in strong if model not in named.values()] or strong)[:wanted]
        if not picks:
            raise InputError("No model could be picked for `auto`. Name the models; listmodels shows them.")
        if len(members) == 1:
            members = members * len(picks)
        if len(picks) < wanted:
            call.warn(f"`auto` wanted {wanted} different models and found {len(picks)}.")
    models = iter(picks * len(members))
    return _labelled([(named.get(member.model) or next(models), member) for member in members])


async def resolve(call: Call, name: str, category: Category = Category.REASONING) -> Model:
    model = await call.services.models.resolve(name.strip(), category, programs=call.may_run_programs)
    if model.caveat:
        call.warn(model.caveat)
    return model


def _labelled(chosen: list[tuple[Model, Member]]) -> list[Seat]:
    seats, taken = [], Counter[str]()
    for model, member in chosen:
        namesakes = [(other, seat) for other, seat in chosen if other.name == model.name]
        label = model.id if any(other.id != model.id for other, _ in namesakes) else model.name
        if any(other.id == model.id and seat.stance != member.stance for other, seat in namesakes):
            label += f":{member.stance}"
        taken[label] += 1
        seats.append(Seat(label if taken[label] == 1 else f"{label}#{taken[label]}", model, member))
    return seats
