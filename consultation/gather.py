"""Everything that goes with a question: named files, earlier files that changed, images, and what sources add."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from consultation.earlier import earlier_code, what_changed
from consultation.project import Project
from consultation.question import Inquiry, Topic
from consultation.subject import Subject
from conversation.history import Seen
from conversation.turns import MESSAGE_TOOL
from foundation.errors import ConferError, InputError
from providers.types import Model
from tools.arguments import ModelRequest
from tools.call import Call
from workspace.diffs.excerpts import DIFF_ENDINGS, split_diff, split_diff_file
from workspace.excerpt import Cause, Excerpt, Omission
from workspace.file_access import FileAccess
from workspace.files import Gathered, UnreadableError, gather, nearest_file
from workspace.images import Picture, image_name, load_image

log = logging.getLogger("confer.context")


@dataclass
class Material(Gathered):
    pictures: list[Picture] = field(default_factory=list)
    named: set[str] = field(default_factory=set)  # the paths that this call itself brought
    subject: Subject = field(default_factory=Subject)

    def add_subject(self, brought: Gathered) -> None:
        """Add code that the question is about."""
        self.extend(brought)
        excerpts = [*self.subject.excerpts, *brought.excerpts]
        self.subject = replace(self.subject, excerpts=excerpts, omitted=[*self.subject.omitted, *brought.omitted])


async def collect(
    call: Call, request: ModelRequest, inquiry: Inquiry, project: Project, models: list[Model]
) -> Material:
    evidence = inquiry.evidence
    code = [excerpt for excerpt in evidence.excerpts if excerpt.origin != "report"]
    material = Material(subject=Subject(code, list(evidence.omitted), is_change=bool(code)))
    material.extend(evidence)
    earlier, steps = earlier_code(call, unnamed=bool(code_budget(call, request))), _unsent_steps(call)
    if request.files or request.images or request.inline_files or earlier:
        call.progress.stage = "reading files"
        await call.services.off_loop(_read, material, call, request, project, models, earlier)
    if steps:
        await call.services.off_loop(_read_steps, material, steps, project.access)
    call.run.omitted = material.omitted
    if missing := [each.path for each in material.omitted if each.cause is Cause.NOT_FOUND][:5]:
        hints = await call.services.off_loop(lambda: [nearest_file(path, project.access) for path in missing])
        call.warnings += filter(None, hints)
    asked_for_files = request.files or request.inline_files
    if asked_for_files and not material.named and not inquiry.evidence.code_paths:
        if all(name.lower().endswith(DIFF_ENDINGS) for name in _names(request)):
            require_source(material.omitted)
        raise InputError(f"None of the files could be sent: {list_omissions(material.omitted)}. No model was asked.")
    if request.images and not material.pictures and not material.named:
        raise InputError(f"None of the images could be sent: {list_omissions(material.omitted)}. No model was asked.")
    if scaled := [picture.name for picture in material.pictures if picture.scaled]:
        call.warn(f"Scaled down to fit: {', '.join(scaled)}.")
    await _add_context(call, material, _topic(call, request, inquiry, project, material, models), request)
    return material


def list_omissions(omitted: list[Omission]) -> str:
    more = f"; and {len(omitted) - 5} more" if len(omitted) > 5 else ""
    return "; ".join(f"{each.path[:300]} ({each.reason})" for each in omitted[:5]) + more


def require_source(omitted: list[Omission]) -> None:
    """Raise NO_SOURCE_CHANGED, which a gate lets through, for a change of nothing but binaries and lock files."""
    if all(omission.cause is Cause.NOT_SOURCE for omission in omitted):
        message = f"Nothing in the change can be sent: {list_omissions(omitted)}. No model was asked."
        raise InputError(message, code="NO_SOURCE_CHANGED")


def _names(request: ModelRequest) -> list[str]:
    return [*request.files, *(file.path for file in request.inline_files)]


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


def _read_steps(material: Material, steps: list[Mapping[str, Any]], access: FileAccess) -> None:
    """`steps` come newest first."""
    path = next((step["path"] for step in steps if step.get("path")), None)
    names = [name for step in steps for name in step.get("files", ())]
    inline = {file["path"]: file["content"] for step in reversed(steps) for file in step.get("inline_files", ())}
    found = _read_brought(inline.items(), names, replace(access, base=access.resolve(path)) if path else access)
    present = {excerpt.path for excerpt in material.excerpts}
    found.excerpts = [excerpt for excerpt in found.excerpts if excerpt.path not in present]
    material.add_subject(found)


def _read(
    material: Material, call: Call, request: ModelRequest, project: Project, models: list[Model], earlier: list[Excerpt]
) -> None:
    inline = [(file.path, file.content) for file in request.inline_files]
    brought = _read_brought(inline, request.files, project.access)
    material.add_subject(brought)
    material.named = {excerpt.path for excerpt in brought.excerpts if excerpt.origin != "report"}
    seen = Seen.of(call.thread.turns)
    present = material.named | {excerpt.path for excerpt in material.excerpts}
    material.extend(what_changed(earlier, seen, project.access, present, code_budget(call, request)))

    allowance = min((model.image_bytes for model in models if model.image_bytes), default=0)
    for source in dict.fromkeys(request.images):
        try:
            if not any(model.supports_images for model in models):
                raise UnreadableError(f"{models[0].name} does not take images")
            material.pictures.append(load_image(source, project.access, allowance // len(request.images)))
        except UnreadableError as error:
            material.omitted.append(error.omission(image_name(source)))


def _read_brought(inline: Iterable[tuple[str, str]], names: list[str], access: FileAccess) -> Gathered:
    """Read a call's inline and named files. A diff is split by file, unless it merely lies in a named folder."""
    brought = Gathered()
    for name, content in inline:
        if name.lower().endswith(DIFF_ENDINGS) and (split := split_diff(name, content, access)):
            brought.extend(split)
        else:
            brought.add_text(name, content, access, "inline")
    ordinary = []
    for name in dict.fromkeys(names):
        if split := split_diff_file(access.locate(name), access):
            brought.extend(split)
        else:
            ordinary.append(name)
    brought.extend(gather(ordinary, access))
    return brought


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
    from consultation import project_rules as design_source  # a tenth of start-up, and a bare chat needs neither
    from consultation import related_code as code_source  # a tenth of start-up, and a bare chat needs neither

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
