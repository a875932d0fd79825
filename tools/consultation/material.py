"""Everything that goes with a question: named files, earlier files that changed, images, and what sources add."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from conf.errors import ConferError, InputError
from conversation.history import Seen
from conversation.turns import MESSAGE_TOOL
from providers.types import Model
from tools.arguments import ModelRequest
from tools.call import Call
from tools.consultation.earlier import earlier_code, what_changed
from tools.consultation.inquiry import Inquiry, Topic
from tools.consultation.project import Project
from workspace.diffs import split_diff
from workspace.excerpt import Excerpt, Omission
from workspace.files import Gathered, UnreadableError, gather, nearest_file
from workspace.images import Picture, image_name, load_image
from workspace.reach import Reach

log = logging.getLogger("confer.context")


@dataclass
class Material(Gathered):
    pictures: list[Picture] = field(default_factory=list)
    named: set[str] = field(default_factory=set)  # the paths that this call itself brought


async def collect(
    call: Call, request: ModelRequest, inquiry: Inquiry, project: Project, models: list[Model]
) -> Material:
    material = Material()
    material.extend(inquiry.evidence)
    earlier, steps = earlier_code(call, unnamed=bool(code_budget(call, request))), _unsent_steps(call)
    if request.files or request.images or request.inline_files or earlier:
        call.progress.stage = "reading files"
        await call.services.off_loop(_read, material, call, request, project, models, earlier)
    if steps:
        await call.services.off_loop(_read_steps, material, steps, project.reach)
    call.run.omitted = material.omitted
    if missing := [path for path, reason in material.omitted if reason == "not found"][:5]:
        hints = await call.services.off_loop(lambda: [nearest_file(path, project.reach) for path in missing])
        call.warnings += filter(None, hints)
    asked_for_files = request.files or request.inline_files
    if asked_for_files and not material.named and not inquiry.evidence.code_paths:
        raise InputError(f"None of the files could be sent: {list_omissions(material.omitted)}. No model was asked.")
    if request.images and not material.pictures and not material.named:
        raise InputError(f"None of the images could be sent: {list_omissions(material.omitted)}. No model was asked.")
    if scaled := [picture.name for picture in material.pictures if picture.scaled]:
        call.warn(f"Scaled down to fit: {', '.join(scaled)}.")
    await _add_context(call, material, _topic(call, request, inquiry, project, material, models), request)
    return material


def list_omissions(omitted: list[Omission]) -> str:
    more = f"; and {len(omitted) - 5} more" if len(omitted) > 5 else ""
    return "; ".join(f"{path[:300]} ({reason})" for path, reason in omitted[:5]) + more


def code_budget(call: Call, request: ModelRequest) -> int:
    """Tokens for code that the caller did not name, whether the server finds it or a model asks for it."""
    if request.auto_context is False:
        return 0
    return call.settings.context_tokens if request.context_tokens is None else request.context_tokens


def _unsent_steps(call: Call) -> list[Mapping[str, Any]]:
    """Other tools' steps since this caller's last question. They asked no model, so none has seen their files."""
    shared = call.caller.remote or call.thread.is_session
    own = (t for t in reversed(call.thread.turns) if t.role == "user" and (t.sender == call.caller.name or not shared))
    recorded = takewhile(lambda turn: "closes" in turn.data, (turn for turn in own if turn.tool != MESSAGE_TOOL))
    return [turn.data["step"] for turn in recorded if turn.tool != call.tool]


def _read_steps(material: Material, steps: list[Mapping[str, Any]], reach: Reach) -> None:
    """`steps` come newest first."""
    path = next((step["path"] for step in steps if step.get("path")), None)
    names = [name for step in steps for name in step.get("files", ())]
    found = gather(names, replace(reach, base=reach.resolve(path)) if path else reach)
    inline = {file["path"]: file["content"] for step in reversed(steps) for file in step.get("inline_files", ())}
    for name, content in inline.items():
        found.add_text(name, content, reach, "inline")
    present = {excerpt.path for excerpt in material.excerpts}
    found.excerpts = [excerpt for excerpt in found.excerpts if excerpt.path not in present]
    _split_diffs(found, names, reach)
    material.extend(found)


def _read(
    material: Material, call: Call, request: ModelRequest, project: Project, models: list[Model], earlier: list[Excerpt]
) -> None:
    brought = Gathered()
    for file in request.inline_files:
        brought.add_text(file.path, file.content, project.reach, "inline")
    brought.extend(gather(request.files, project.reach))
    _split_diffs(brought, request.files, project.reach)
    material.extend(brought)
    material.named = {excerpt.path for excerpt in brought.excerpts}
    seen = Seen.of(call.thread.turns)
    present = material.named | {excerpt.path for excerpt in material.excerpts}
    material.extend(what_changed(earlier, seen, project.reach, present, code_budget(call, request)))

    allowance = min((model.image_bytes for model in models if model.image_bytes), default=0)
    for source in dict.fromkeys(request.images):
        try:
            if not any(model.supports_images for model in models):
                raise UnreadableError(f"{models[0].name} does not take images")
            material.pictures.append(load_image(source, project.reach, allowance // len(request.images)))
        except UnreadableError as error:
            material.omitted.append(Omission(image_name(source), str(error)))


def _split_diffs(brought: Gathered, names: list[str], reach: Reach) -> None:
    """A patch that merely lies in a named folder stays an ordinary file."""
    outright = {str(reach.resolve(name)) for name in names}
    files, brought.excerpts = brought.excerpts, []
    for file in files:
        split = split_diff(file, reach) if file.origin == "inline" or file.path in outright else None
        brought.extend(split or Gathered([file]))


def _topic(
    call: Call, request: ModelRequest, inquiry: Inquiry, project: Project, material: Material, models: list[Model]
) -> Topic:
    wanted = inquiry.finds_code or request.auto_context or request.context_tokens
    room, cramped = max(model.input_tokens for model in models) * 3 // 4, []
    named: list[Excerpt] = []
    for excerpt in material.excerpts:
        if excerpt.tokens <= room:
            room -= excerpt.tokens
            named.append(excerpt)
        elif excerpt.origin == "named":
            cramped.append(excerpt.path)
    text = inquiry.text if inquiry.blind else f"{inquiry.text}\n{inquiry.claims}"
    tokens = code_budget(call, request) if wanted else 0
    return Topic(
        text, project.repository, project.folder, named, inquiry.evidence.changed, tokens, cramped, request.dry_run
    )


async def _add_context(call: Call, material: Material, topic: Topic, request: ModelRequest) -> None:
    if request.auto_context is False or not (topic.folder or topic.named or topic.cramped):
        return
    from tools.consultation import code_source, design_source  # a tenth of start-up, and a bare chat needs neither

    call.progress.stage = "finding context"
    sources = {"The project's rules": design_source.find(call, topic), "Related code": code_source.find(call, topic)}
    for name, found in zip(sources, await asyncio.gather(*sources.values(), return_exceptions=True), strict=True):
        if isinstance(found, Gathered):
            rules = [excerpt for excerpt in material.excerpts if excerpt.origin == "design"]
            found.excerpts = [e for e in found.excerpts if e.origin != "found" or not any(map(e.overlaps, rules))]
            material.extend(found)
        else:
            log.warning("context source failed", exc_info=found)
            cause = str(found) if isinstance(found, ConferError | OSError) else f"{type(found).__name__}; see the log."
            call.warn(f"{name} could not be added: {cause}")
