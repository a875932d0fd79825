"""Finding the project's rules that bear on a question."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from consultation.context_query import ContextQuery
from consultation.resources import Resources
from foundation.errors import InputError
from knowledge.documents import DesignRules
from knowledge.index_cache import RuleIndexCache
from knowledge.model import GLOBAL, Knowledge, KnowledgeEntry
from knowledge.passages import Passage
from knowledge.relevance import Rule, RuleQuery, choose
from knowledge.semantic import SemanticRanker
from storage.base import StoreError
from workspace.context import Context, combine
from workspace.excerpt import Omission
from workspace.files import text_context
from workspace.project_file import NAME

_CONSIDERED = 40
_FROM_MANUALS = 2


class _Chosen(NamedTuple):
    context: Context
    rules: list[Rule]  # those that are in it


async def find_rules(query: ContextQuery, resources: Resources, warn: Callable[[str], None]) -> Context:
    """Choose excerpts of the project's documents and the team's knowledge, best first."""
    if not resources.settings.design_tokens:
        return Context()
    try:
        knowledge = await resources.knowledge.read()
    except StoreError as error:
        warn(f"The team's knowledge could not be added. {error}")
        knowledge = None
    if not (query.folder or (knowledge and knowledge.entries)):
        return Context()
    ranker = SemanticRanker(resources.embedder, warn)
    indexes = resources.rule_indexes  # made here, since two threads could each make their own
    chosen = await resources.off_loop(_choose, query, knowledge, indexes, ranker, resources.settings.design_tokens)
    if chosen.rules and query.folder and not query.dry_run:
        try:
            await resources.project_memory.remember(query.folder, chosen.rules)
        except StoreError:
            warn("The store is failing, so this call is missing from the project's memory.")
    return chosen.context


def _choose(
    query: ContextQuery, knowledge: Knowledge | None, indexes: RuleIndexCache, ranker: SemanticRanker, tokens: int
) -> _Chosen:
    named_files = [excerpt.path for excerpt in query.named if excerpt.start]
    files = [Path(path) for path in dict.fromkeys([*query.changed, *query.oversized_files, *named_files])]
    documents = indexes.documents(query.folder, query.access) if query.folder else None
    designs = [documents.design(), documents.instructions_for(files)] if documents else [DesignRules()]
    entries = [indexes.entries(knowledge, _scope(knowledge, designs[0], ranker.warn))] if knowledge else []
    paths = [_relative_to_project(file, query.folder) for file in files]
    code = [excerpt.text for excerpt in query.named]
    wanted = RuleQuery(query.text, paths, code, finds_code=bool(query.code_tokens))
    rules = choose([*entries, *(design.index for design in designs)], wanted, ranker)
    from_manuals = [rule for rule in rules if documents and isinstance(rule, Passage) and documents.is_manual(rule)]
    rules = [*(rule for rule in rules if rule not in from_manuals), *from_manuals[:_FROM_MANUALS]]
    documents_read = combine(design.context for design in designs)
    packed = _pack(query, rules[:_CONSIDERED], documents_read, tokens)
    return _Chosen(Context.without(*documents_read.omitted) + packed.context, packed.rules)


def _relative_to_project(file: Path, folder: Path | None) -> Path:
    """Drop the folders above the project, whose names say nothing about its code."""
    if folder and file.is_relative_to(folder):
        return file.relative_to(folder)
    return Path(file.name) if file.is_absolute() else file


def _scope(knowledge: Knowledge, design: DesignRules, warn: Callable[[str], None]) -> str:
    """The scope of the team's knowledge that the project names, or else the global one."""
    try:
        return knowledge.scope(design.scope or GLOBAL)
    except InputError as error:
        warn(f"Only {GLOBAL} was searched, not the scope in {NAME}. {error}")
        return GLOBAL


def _pack(query: ContextQuery, rules: Sequence[Rule], documents_read: Context, budget: int) -> _Chosen:
    """Take the rules that fit the budget, best first."""
    room = budget
    parts = []
    used = []
    for rule in rules:
        if isinstance(rule, KnowledgeEntry):
            part = text_context(rule.source, rule.content, query.access, "knowledge", numbered=False)
        elif any(named.contains(rule.excerpt) for named in query.named):
            continue
        else:
            part = documents_read.narrowed_to(rule.excerpt)
        tokens = part.excerpts[0].tokens
        if tokens <= room:
            room -= tokens
            parts.append(part)
            used.append(rule)
        elif tokens > budget and room > budget // 2:
            parts.append(Context.without(Omission(rule.source, "a rule longer than CONFER_DESIGN_TOKENS")))
    return _Chosen(combine(parts), used)
