"""The gather stage: from a question to its `Context` of named files, images, related code and rules."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from consultation.context_query import ContextQuery
from consultation.earlier import StepFiles, earlier_code, files_of_unsent_steps, what_changed
from consultation.log import CallLog
from consultation.question import InlineText, Question
from consultation.regression import commits_since
from consultation.resources import Resources
from conversation.history import Seen
from foundation.errors import ConferError, InputError
from providers.types import Model
from workspace.context import Context, combine, list_omissions
from workspace.diffs.excerpts import is_diff_name, require_source, split_diff, split_diff_file
from workspace.excerpt import Cause, Excerpt
from workspace.file_access import FileAccess
from workspace.files import gather, inline_context, nearest_file
from workspace.images import image_name, load_image
from workspace.notebooks import is_notebook
from workspace.reading import UnreadableError
from workspace.screening.on_disk import DiskScreening

logger = logging.getLogger("confer.context")

_MOST_HINTS = 5


async def gather_named(question: Question, models: Sequence[Model], resources: Resources, log: CallLog) -> Context:
    """Read what the question names or brings. Raises InputError, before any spend, if none of it can be sent."""
    context = question.evidence
    named = Context()
    earlier = earlier_code(question.asker, with_added=bool(question.code_tokens))
    if question.files or question.inline_files or question.images or earlier:
        log.begin_stage("reading files")
        named = await resources.off_loop(_read_named, question, earlier, models)
        context += named
    steps = files_of_unsent_steps(question.asker)
    if steps:
        context += await resources.off_loop(_read_steps, steps, context, question)
    log.add_omissions(context.omitted)
    await _suggest_names(context, question.project.access, resources, log)
    if question.scope and question.scope.only and not question.evidence.subject.is_change:
        question.scope.require_within(context, is_follow_up=bool(question.asker.thread.turns and not question.files))
    _require_what_was_named(question, named, context)
    scaled = [picture.name for picture in context.pictures if picture.scaled]
    if scaled:
        log.warn(f"Scaled down to fit: {', '.join(scaled)}.")
    return context


async def gather_related(
    question: Question, context: Context, models: Sequence[Model], resources: Resources, log: CallLog
) -> Context:
    """Add related code and rules to what was named. Raises InputError if a question that needs code still has none."""
    if any(excerpt.is_diff for excerpt in context.excerpts):  # to weigh a diff, its lines are parsed and numbered
        query = await resources.off_loop(_query, question, context, models)
    else:
        query = _query(question, context, models)
    if question.adds_context and (query.folder or query.named or query.oversized_files):
        found = await _find_context(query, resources, log)
        context += _without_passed_over(found, context) if question.scope else found
    if question.find_notes:
        context += await question.find_notes(question, context, resources, log.warn)
    if question.last_good:
        context += await _find_commits(question, context, resources, log)
    if question.needs_code:
        _require_code(question, context, log)
    return context


def _read_named(question: Question, earlier: Sequence[Excerpt], models: Sequence[Model]) -> Context:
    """Read the question's files and images, and the thread's earlier files that have changed."""
    access = question.project.access
    files = _read_files(question.inline_files, question.files, access, _screening(question, access)).as_subject()
    present = {excerpt.path for excerpt in (*question.evidence.excerpts, *files.excerpts)}
    renewed = what_changed(earlier, Seen.of(question.asker.thread.turns), access, present, question.code_tokens)
    return combine([files, renewed, *_read_images(question.images, models, access)])


def _read_steps(steps: StepFiles, so_far: Context, question: Question) -> Context:
    access = question.project.access
    if steps.path:
        access = replace(access, base=access.resolve(steps.path))
    read = _read_files(steps.inline_files, steps.files, access, _screening(question, access))
    present = {excerpt.path for excerpt in so_far.excerpts}
    return replace(read, excerpts=[excerpt for excerpt in read.excerpts if excerpt.path not in present]).as_subject()


def _screening(question: Question, access: FileAccess) -> DiskScreening | None:
    """How a review screens the folders and diffs that it is given. Beside a git change, they are not narrowed."""
    if question.scope is None:
        return None
    scope = replace(question.scope, only=()) if question.evidence.subject.is_change else question.scope
    return DiskScreening(scope, access, question.project.folder, trusts_disk=not question.revision.rules_from)


def _read_files(
    inline_files: Sequence[InlineText], names: Sequence[str], access: FileAccess, screening: DiskScreening | None
) -> Context:
    """Read inline and named files. A diff is split by file, unless it merely lies in a named folder."""
    parts = []
    for path, content in inline_files:
        split = split_diff(path, content, access, screening) if is_diff_name(path) else None
        parts.append(split or inline_context(path, content, access, strips_outputs=bool(screening)))
    ordinary = []
    for name in dict.fromkeys(names):
        split = split_diff_file(access.locate(name), access, screening)
        if split:
            parts.append(split)
        else:
            ordinary.append(name)
    screen = screening.folder if screening else None
    return combine([*parts, gather(ordinary, access, screen=screen, strips_outputs=bool(screening))])


def _read_images(sources: Sequence[str], models: Sequence[Model], access: FileAccess) -> list[Context]:
    most_bytes = min((model.image_bytes for model in models if model.image_bytes), default=0)
    parts = []
    for source in dict.fromkeys(sources):
        try:
            if not any(model.supports_images for model in models):
                raise UnreadableError(f"{models[0].name} does not take images")
            parts.append(Context(pictures=[load_image(source, access, most_bytes // len(sources))]))
        except UnreadableError as error:
            parts.append(Context.without(error.omission(image_name(source))))
    return parts


async def _suggest_names(context: Context, access: FileAccess, resources: Resources, log: CallLog) -> None:
    """Warn of what each name that was not found probably meant."""
    missing = [omission.path for omission in context.omitted if omission.cause is Cause.NOT_FOUND]
    for path in missing[:_MOST_HINTS]:
        hint = await resources.off_loop(nearest_file, path, access)
        if hint:
            log.warn(hint)


def _require_what_was_named(question: Question, named: Context, context: Context) -> None:
    names = [*question.files, *(file.path for file in question.inline_files)]
    if names and not (named.subject.paths or question.evidence.subject.paths):
        if all(map(is_diff_name, names)):
            require_source(context.omitted)
        raise InputError(f"None of the files could be sent: {list_omissions(context.omitted)}. No model was asked.")
    if question.images and not (named.pictures or named.subject.paths):
        raise InputError(f"None of the images could be sent: {list_omissions(context.omitted)}. No model was asked.")


def _require_code(question: Question, context: Context, log: CallLog) -> None:
    origins = {excerpt.origin for excerpt in context.excerpts} - {"design", "knowledge", "report"}
    shown_before = any(turn.excerpts or turn.pictures for turn in question.asker.thread.turns)
    if origins - {"found"} or context.pictures or shown_before:
        return
    remedy = "Name files or folders in `files`. For uncommitted changes, call precommit."
    if not origins:
        tool = question.asker.tool
        raise InputError(f"{tool} has no code to look at. {remedy} To search, give both `path` and a `prompt`.")
    log.warn(f"No files were named, so the model gets only the code that matched your words. {remedy}")


def _query(question: Question, context: Context, models: Sequence[Model]) -> ContextQuery:
    room = max(model.input_tokens for model in models) * 3 // 4
    fitting = []
    oversized = []
    for excerpt in context.excerpts:
        if excerpt.tokens <= room:
            room -= excerpt.tokens
            fitting.append(excerpt)
        elif excerpt.origin == "named":
            oversized.append(excerpt.path)
    return ContextQuery(
        text=question.text if question.blind else f"{question.text}\n{question.claims}",
        access=question.asker.access,
        repository=question.project.repository,
        folder=question.project.folder,
        code_tokens=question.code_tokens if question.finds_code else 0,
        named=fitting,
        changed=context.changed,
        oversized_files=oversized,
        rules_from=question.revision.rules_from,
        review=question.scope,
        dry_run=question.dry_run,
    )


async def _find_context(query: ContextQuery, resources: Resources, log: CallLog) -> Context:
    """Search for rules and for related code at once. The question is still asked if a search fails."""
    # Not at start-up: these are a tenth of it, and a bare chat needs neither.
    from consultation.project_rules import find_rules
    from consultation.related_code import find_related_code

    async def related_code() -> Context:
        return (await find_related_code(query, resources, log.warn)).context

    log.begin_stage("finding context")
    outcomes = await asyncio.gather(find_rules(query, resources, log.warn), related_code(), return_exceptions=True)
    rules = _or_nothing(outcomes[0], "The project's rules", log)
    code = _or_nothing(outcomes[1], "Related code", log)
    documents = [excerpt for excerpt in rules.excerpts if excerpt.origin == "design"]
    return rules + replace(code, excerpts=[each for each in code.excerpts if not any(map(each.overlaps, documents))])


async def _find_commits(question: Question, context: Context, resources: Resources, log: CallLog) -> Context:
    """The commits since the code last worked. A follow-up that brings no code is about the thread's."""
    log.begin_stage("reading history")
    code = [*context.excerpts, *earlier_code(question.asker, with_added=True)]
    try:
        return await commits_since(question, code, question.code_tokens or resources.settings.context_tokens)
    except ConferError as error:
        return _or_nothing(error, "The commits since compare_to", log)


def _without_passed_over(found: Context, context: Context) -> Context:
    """Keep a search from bringing back what a review passed over: generated files, and a notebook's raw JSON."""
    passed_over = {each.path for each in context.omitted if each.cause in (Cause.GENERATED, Cause.EXCLUDED)}
    kept = [e for e in found.excerpts if e.origin != "found" or not (e.path in passed_over or is_notebook(e.path))]
    return replace(found, excerpts=kept)


def _or_nothing(outcome: Context | BaseException, source: str, log: CallLog) -> Context:
    if isinstance(outcome, Context):
        return outcome
    logger.warning("context source failed", exc_info=outcome)
    cause = str(outcome) if isinstance(outcome, ConferError | OSError) else f"{type(outcome).__name__}; see the log."
    log.warn(f"{source} could not be added: {cause}")
    return Context()
