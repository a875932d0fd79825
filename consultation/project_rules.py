"""Finding the project's rules that bear on a question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from consultation.context_query import ContextQuery
from consultation.resources import Resources
from foundation.errors import InputError
from knowledge.committed import CommittedRules
from knowledge.documents import DesignRules
from knowledge.index_cache import RuleIndexCache
from knowledge.model import GLOBAL, Knowledge, KnowledgeEntry
from knowledge.passages import Passage
from knowledge.project_scope import own_scope
from knowledge.relevance import Rule, RuleIndex, RuleQuery, choose
from knowledge.semantic import SemanticRanker
from storage.base import StoreError
from workspace.context import Context, combine
from workspace.excerpt import Excerpt, Omission
from workspace.files import text_context
from workspace.project_file import NAME, ProjectFile, read_project_file

_CONSIDERED = 40
_FROM_GENERAL_PAGES = 2
_AT_BASE = " (before the change)"


class _Chosen(NamedTuple):
    context: Context
    rules: list[Rule]  # those that are in it


async def find_rules(query: ContextQuery, resources: Resources, warn: Callable[[str], None]) -> Context:
    """Choose a review's instructions, and excerpts of the project's documents and the team's knowledge, best first."""
    if not (resources.settings.design_tokens or query.review):
        return Context()
    indexes = resources.rule_indexes  # made here, since two threads could each make their own
    committed = {base.folder: await indexes.committed(*base).rules(query.access) for base in query.rules_from}
    instructions = await resources.off_loop(_review_instructions, query, committed) if query.review else Context()
    if not resources.settings.design_tokens:
        return instructions
    try:
        knowledge = await resources.knowledge.read()
    except StoreError as error:
        warn(f"The team's knowledge could not be added. {error}")
        knowledge = None
    if not (query.folder or (knowledge and knowledge.entries)):
        return instructions
    ranker = SemanticRanker(resources.embedder, warn)
    tokens = resources.settings.design_tokens
    chosen = await resources.off_loop(_choose, query, knowledge, indexes, committed, ranker, tokens)
    if chosen.rules and query.folder and not query.dry_run:
        try:
            await resources.project_memory.remember(query.folder, chosen.rules)
        except StoreError:
            warn("The store is failing, so this call is missing from the project's memory.")
    return instructions + chosen.context


def _review_instructions(query: ContextQuery, committed: Mapping[Path, CommittedRules]) -> Context:
    """What `[review]` says about the files that the reviewer is shown. It takes nothing from the budget for rules."""
    settings = {folder: rules.design.settings for folder, rules in committed.items()}
    if query.folder and query.folder not in settings and not _is_rewritten(query.folder / NAME, query):
        settings[query.folder] = read_project_file(query.folder, query.access)
    shown = [*(excerpt.file for excerpt in query.named if excerpt.origin != "report"), *query.oversized_files]
    parts = []
    for folder, file in settings.items():
        paths = [folder / name for name in shown]  # the name of an inline file may be relative
        names = [path.relative_to(folder).as_posix() for path in paths if path.is_relative_to(folder)]
        for glob, text in file.review.instructions_for(names).items() if file else ():
            title = f"{folder / NAME}: instructions for reviewing {glob}"
            parts.append(text_context(title, text, query.access, "knowledge", numbered=False))
    return combine(parts)


def _is_rewritten(path: Path, query: ContextQuery) -> bool:
    """Whether the file on the disk may be the work of the change that is under review."""
    in_branch = any(path.is_relative_to(base.folder) for base in query.rules_from)
    return in_branch or bool(query.review and path in query.review.rewritten)


def _designs(
    query: ContextQuery, files: Sequence[Path], indexes: RuleIndexCache, committed: Mapping[Path, CommittedRules]
) -> list[DesignRules]:
    """The project's design documents, and after them the agents' files that lie above these files."""
    folder = query.folder
    if folder is None:
        return [DesignRules()]
    nested = [rules.instructions_for(files, folder) for rules in committed.values()]
    if folder in committed:
        return [committed[folder].design, *nested]
    documents = indexes.documents(folder, query.access)
    design = documents.design()
    if _is_rewritten(folder / NAME, query):
        design = _by_default_only(design, folder)
    return [_without_rewritten(design, query), _without_rewritten(documents.instructions_for(files), query), *nested]


def _by_default_only(design: DesignRules, folder: Path) -> DesignRules:
    """Drop what a project's file chose: its scope of knowledge, and the documents if it names its own."""
    names_documents = design.settings and design.settings.design_globs is not None
    return DesignRules() if names_documents else replace(design, settings=ProjectFile(folder / NAME))


def _without_rewritten(design: DesignRules, query: ContextQuery) -> DesignRules:
    if not (query.rules_from or (query.review and query.review.rewritten)):
        return design
    rules = design.index.rules
    kept = [rule for rule in rules if not (isinstance(rule, Passage) and _is_rewritten(Path(rule.excerpt.path), query))]
    if len(kept) == len(rules):
        return design
    for_all_code = len(design.index.general) == len(rules)
    return replace(design, index=RuleIndex(kept, background=design.index.background, for_all_code=for_all_code))


def _choose(
    query: ContextQuery,
    knowledge: Knowledge | None,
    indexes: RuleIndexCache,
    committed: Mapping[Path, CommittedRules],
    ranker: SemanticRanker,
    tokens: int,
) -> _Chosen:
    named_files = [excerpt.file for excerpt in query.named if excerpt.start or excerpt.origin == "diff"]
    files = [Path(path) for path in dict.fromkeys([*query.changed, *query.oversized_files, *named_files])]
    designs = _designs(query, files, indexes, committed)
    entries = []
    if knowledge:
        entries = [indexes.entries(knowledge, _scopes(knowledge, designs[0], query.folder, ranker.warn))]
    paths = [_relative_to_project(file, query.folder) for file in files]
    code = [excerpt.text for excerpt in query.named]
    wanted = RuleQuery(query.text, paths, code, finds_code=bool(query.code_tokens))
    rules = choose([*entries, *(design.index for design in designs)], wanted, ranker)
    passages = [rule for rule in rules if isinstance(rule, Passage)]
    doubtful = [each for each in passages if query.folder and designs[0].is_on_general_page(each, query.folder)]
    rules = [*(rule for rule in rules if rule not in doubtful), *doubtful[:_FROM_GENERAL_PAGES]]
    documents_read = combine(design.context for design in designs)
    packed = _pack(query, rules[:_CONSIDERED], documents_read, tokens)
    return _Chosen(Context.without(*documents_read.omitted) + packed.context, packed.rules)


def _relative_to_project(file: Path, folder: Path | None) -> Path:
    """Drop the folders above the project, whose names say nothing about its code."""
    if folder and file.is_relative_to(folder):
        return file.relative_to(folder)
    return Path(file.name) if file.is_absolute() else file


def _scopes(knowledge: Knowledge, design: DesignRules, folder: Path | None, warn: Callable[[str], None]) -> list[str]:
    """The project's own scope of knowledge, and the one that it names, as far as they exist."""
    own = own_scope(folder) if folder else ""
    scopes = [own] if own in knowledge.scopes else []
    try:
        return [*scopes, knowledge.scope(design.scope or GLOBAL)]
    except InputError as error:
        warn(f"The scope in {NAME} was not searched. {error}")
        return scopes


def _told_apart(rule: Excerpt, query: ContextQuery) -> Excerpt:
    """Rename a base's rule if another version of its file is shown too, or one would pass for the other."""
    has_other_version = query.rules_from and any(named.file == rule.path for named in query.named)
    return replace(rule, path=rule.path + _AT_BASE) if has_other_version else rule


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
            part = replace(part, excerpts=[_told_apart(rule.excerpt, query)])
        tokens = part.excerpts[0].tokens
        if tokens <= room:
            room -= tokens
            parts.append(part)
            used.append(rule)
        elif tokens > budget and room > budget // 2:
            parts.append(Context.without(Omission(rule.source, "a rule longer than CONFER_DESIGN_TOKENS")))
    return _Chosen(combine(parts), used)
