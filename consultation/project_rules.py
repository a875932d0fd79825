"""The project's rules that bear on a call."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from consultation.question import Topic
from foundation.errors import InputError
from knowledge import project_memory
from knowledge.documents import Design
from knowledge.index_cache import RuleIndexCache
from knowledge.model import GLOBAL, Knowledge, KnowledgeEntry
from knowledge.passages import Passage
from knowledge.relevance import Rule, RuleQuery, choose
from knowledge.semantic import SemanticRanker
from retrieval.embeddings import Embedder, embedder
from storage.base import StoreError
from tools.call import Call
from tools.knowledge.access import library, read_knowledge
from workspace.excerpt import Omission
from workspace.files import Gathered
from workspace.project_file import NAME

_CONSIDERED = 40
_FROM_MANUALS = 2


async def find(call: Call, topic: Topic) -> Gathered:
    """Excerpts of origin `design` and `knowledge`, best first."""
    services = call.services
    if not call.settings.design_tokens:
        return Gathered()
    try:
        knowledge = await read_knowledge(services)
    except StoreError as error:
        call.warn(f"The team's knowledge could not be added. {error}")
        knowledge = None
    if not (topic.folder or (knowledge and knowledge.entries)):
        return Gathered()
    shared = services.shared(library), services.shared(embedder)
    found, used = await services.off_loop(_gather, call, topic, knowledge, *shared)
    if used and topic.folder and not topic.dry_run:
        try:
            await project_memory.remember(services, topic.folder, used)
        except StoreError:
            call.warn("The store is failing, so this call is missing from the project's memory.")
    return found


def _gather(
    call: Call, topic: Topic, knowledge: Knowledge | None, indexes: RuleIndexCache, model: Embedder | None
) -> tuple[Gathered, list[Rule]]:
    files = [Path(path) for path in dict.fromkeys([*topic.changed, *topic.cramped, *_files_named(topic)])]
    shelf = indexes.documents(topic.folder, call.access) if topic.folder else None
    designs = [shelf.design(), shelf.instructions_for(files)] if shelf else [Design()]
    entries = [indexes.entries(knowledge, _scope(call, knowledge, designs[0]))] if knowledge else []
    paths = [_from_top(file, topic.folder) for file in files]
    subject = RuleQuery(
        topic.text, paths, [excerpt.text for excerpt in topic.named], finds_code=bool(topic.code_tokens)
    )
    rules = choose([*entries, *(design.index for design in designs)], subject, SemanticRanker(model, call.warnings))
    manual = dict.fromkeys(rule for rule in rules if shelf and isinstance(rule, Passage) and shelf.is_manual(rule))
    rules = [*(rule for rule in rules if rule not in manual), *list(manual)[:_FROM_MANUALS]]
    found = Gathered(omitted=[omission for design in designs for omission in design.omitted])
    masked = {path: count for design in designs for path, count in design.redactions.items()}
    return found, _pack(call, topic, rules, found, masked)


def _files_named(topic: Topic) -> list[str]:
    return [excerpt.path for excerpt in topic.named if excerpt.start]


def _from_top(file: Path, folder: Path | None) -> Path:
    """The folders above a project say nothing about its code."""
    if folder and file.is_relative_to(folder):
        return file.relative_to(folder)
    return Path(file.name) if file.is_absolute() else file


def _scope(call: Call, knowledge: Knowledge, design: Design) -> str:
    try:
        return knowledge.scope(design.scope or GLOBAL)
    except InputError as error:
        call.warn(f"Only {GLOBAL} was searched, not the scope in {NAME}. {error}")
        return GLOBAL


def _pack(call: Call, topic: Topic, rules: Sequence[Rule], found: Gathered, masked: Mapping[str, int]) -> list[Rule]:
    """Add to `found` what fits the budget, and return those rules."""
    room = budget = call.settings.design_tokens
    used = []
    for rule in rules[:_CONSIDERED]:
        one = Gathered()
        if isinstance(rule, KnowledgeEntry):
            one.add_text(rule.source, rule.content, call.access, "knowledge", numbered=False)
        elif any(named.contains(rule.excerpt) for named in topic.named):
            continue
        else:
            one.add_part(rule.excerpt, masked.get(rule.excerpt.path, 0))
        if (tokens := one.excerpts[0].tokens) <= room:
            room -= tokens
            found.extend(one)
            used.append(rule)
        elif tokens > budget and room > budget // 2:
            found.omitted.append(Omission(rule.source, "a rule longer than CONFER_DESIGN_TOKENS"))
    return used
