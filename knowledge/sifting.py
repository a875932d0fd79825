"""Telling a team's rules for its code from the rest of its documents: manuals, setup steps and how to take part."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from knowledge.passages import Passage


def _any_word(words: str) -> re.Pattern[str]:
    """A pattern for any of these whole words. Each is a regular expression, in which `_` stands for a gap."""
    alternatives = "|".join(words.split()).replace("_", r"[\s_-]+")
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])", re.IGNORECASE)


# In a document's path.
_DESIGN_WORDS = r"""architect\w* design\w* adrs? decisions? rfcs? conventions? style\w* standards? rules? guidelines?
    internals? contracts? specs? specifications? polic(?:y|ies) principles"""
_DESIGN_NAME = _any_word(_DESIGN_WORDS)
_TEAM_NAME = _any_word(rf"{_DESIGN_WORDS} contribut\w* develop\w* agents")
_MANUAL_NAME = _any_word(
    r"""tutorials? install\w* quickstart getting_started faqs? usage users?_guide cookbook troubleshooting upgrad\w+
    migration_guide (?-i:MIGRATION) releasing release_process triage licen[cs]e authors sponsors? whats_new news
    roadmap"""
)

# In a page's text.
_READER = re.compile(r"\byou", re.IGNORECASE)
_SPHINX_MARKUP = re.compile(r":\w+:`|^\.\. [\w:-]+::", re.MULTILINE)
_FENCED = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_EXAMPLE = re.compile(rf"{_FENCED.pattern}|(?<=::\n)(?:\n|[ \t][^\n]*)+", re.MULTILINE | re.DOTALL)
_OBLIGATION = _any_word(
    r"must never always shall should do_not don['\u2019]t avoid prefer ensure make_sure forbidden not_allowed"
)
_FEWEST_WORDS = 40  # to judge a page by
_FEWEST_PAGES = 5  # to judge a folder by

# In a passage.
_CODE_HEADING = _any_word(r"style conventions? standards? (?<!ground\s)rules checklist naming patterns invariants")
_DEMAND = re.compile(
    r"\b(?:must|shall|forbidden|not allowed)\b|^[\W\d]*(?:never|always|do not|don['\u2019]t|avoid|prefer)\b",
    re.IGNORECASE | re.MULTILINE,
)
_SETUP_HEADING = _any_word(
    r"""^install(?:ing|ation|$) ^setup$ setting_up (?:dev\w*|local|environment|project)_setup getting_started quickstart
    quick_start prerequisites (?:dev\w*|local|python|virtual)_environment local_development ^building$
    building_(?:the|from|and) ^build(?:$|\W+test) ^run(?:ning)?_(?:\w+_)?(?:tests|locally)"""
)
_PROCESS_HEADING = _any_word(
    r"""install(?:ing|ation)? setup (?:^|dev\w+_|common_|useful_|build_)commands$ releasing release_process
    devcontainers? dev_containers? codespaces gitpod
    (?:cutting|making)_a_release ^licen[cs](?:e|ing)$ cla contributor_licen[cs]e conduct community ^contact$ ^questions
    getting_help ^support$ sponsor\w* donat\w+ ^resources$ further_reading ^issues$ triag\w+ bug_reports?
    report(?:ing)?_(?:an?_)?(?:bug|issue|vuln|securit)\w* feature_requests? ai_(?:\w+_)?(?:policy|contributions?)"""
)
_PROCESS_WORD = _any_word(
    r"""(?:an|the|new|open|existing|github|your)_issues? issues?_tracker pull_requests? prs? fork contribut\w+ thanks?
    maintainers? welcome join_us community discord slack (?-i:Matrix) gitter irc forums? mailing_list stack_overflow
    (?:brew|apt|apt-get|pip|npm|yarn|pnpm|bun|gem|go|cargo|bundle)_install git_(?:clone|checkout|push|rebase)"""
)
_CODE_WORD = _any_word(
    r"""tests? docstrings? comments functions? methods? class(?:es)? modules? apis? dependenc(?:y|ies) changelog types?
    errors? exceptions? compatib\w+ generated imports? style code(?!_of)"""
)
_STEP = _any_word(r"run install\w* clone")  # "you must run the tests" demands nothing of the code
# A block of links, or of commands for a shell.
_NO_PROSE = re.compile(r"\s*(?:\[[^\]]+\]:|\.\. _[^:]+:|[-*] \[[^\]]+\][\[(]\S*$|\$ |```(?:bash|sh|shell|console)\b)")
_BLOCK_START = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")
_SENTENCE_END = re.compile(r"[.!?]\s")


def is_general_page(name: str) -> bool:
    """Whether a document, named from the project's top, lies in docs/ and has no name that marks it as the team's."""
    return _is_in_docs(name) and not _TEAM_NAME.search(name)


def rules_among(documents: Mapping[str, Sequence[Passage]]) -> list[Passage]:
    """The passages that can bind code. The documents are named from the project's top."""
    is_manual = {name: _is_manual(name, passages) for name, passages in documents.items() if _is_in_docs(name)}
    mostly_manual = len(is_manual) >= _FEWEST_PAGES and sum(is_manual.values()) > len(is_manual) * 2 / 3
    rules: list[Passage] = []
    for name, passages in documents.items():
        if name in is_manual:
            passages = _of_page(name, passages, is_manual=is_manual[name], among_manuals=mostly_manual)
        rules += filter(None, (_without_process(each, name) for each in passages))
    return rules


def _of_page(name: str, passages: Sequence[Passage], *, is_manual: bool, among_manuals: bool) -> Sequence[Passage]:
    """The passages of a page in docs/ that may be rules. The more it seems a manual, the plainer they must be."""
    is_teams = bool(_TEAM_NAME.search(name))
    if _has_manuals_name(name) or (is_manual and among_manuals and not is_teams):
        return []
    if is_manual and (among_manuals or not is_teams) and not _is_guide(name):
        return [each for each in passages if _has_code_heading(each) or _is_demanding(each.content)]
    if among_manuals and not is_teams and len(passages) > 1:
        return [each for each in passages if _has_code_heading(each) or _OBLIGATION.search(each.content)]
    return passages


def _is_guide(name: str) -> bool:
    return "contribut" in name.lower()


def _is_in_docs(name: str) -> bool:
    return name.lower().startswith(("doc/", "docs/"))


def _has_manuals_name(name: str) -> bool:
    """Whether its path marks it as a manual. `adr/0007-upgrade-postgres.md` is a decision all the same."""
    return bool(_MANUAL_NAME.search(name)) and not _DESIGN_NAME.search(name)


def _is_manual(name: str, passages: Sequence[Passage]) -> bool:
    """Whether a page reads like a manual: it speaks to "you" or shows examples, and seldom demands anything."""
    text = "\n".join(passage.content for passage in passages)
    words = len(text.split())
    if _has_manuals_name(name):
        return True
    if words < _FEWEST_WORDS:
        return bool(_SPHINX_MARKUP.search(text))

    def per_thousand_words(pattern: re.Pattern[str]) -> float:
        return 1000 * len(pattern.findall(text)) / words

    shows_examples = sum(map(len, _EXAMPLE.findall(text))) > len(text) / 4
    explains = shows_examples or per_thousand_words(_READER) >= 8 or per_thousand_words(_SPHINX_MARKUP) >= 5
    return explains and per_thousand_words(_OBLIGATION) < 20


def _has_code_heading(passage: Passage) -> bool:
    return bool(_CODE_HEADING.search(passage.context)) and not _PROCESS_HEADING.search(passage.context)


def _is_demanding(text: str) -> bool:
    """Whether a sentence demands something, other than of the reader of a manual."""
    sentences = _SENTENCE_END.split(_FENCED.sub("", text))
    return any(_DEMAND.search(sentence) and not _READER.search(sentence) for sentence in sentences)


def _without_process(passage: Passage, name: str) -> Passage | None:
    """A passage; or, if it is about setting up or taking part, only what it demands of code."""
    if _has_code_heading(passage):
        return passage
    # In a design, "Commands" or "Community" is a part of the product.
    is_design = bool(_DESIGN_NAME.search(name)) and not _is_guide(name)
    headings = (_SETUP_HEADING,) if is_design else (_SETUP_HEADING, _PROCESS_HEADING)
    has_process_heading = any(pattern.search(heading) for pattern in headings for heading in passage.headings)
    blocks = list(_blocks(passage))
    body = [text for _, _, text in blocks if text.strip("#=-~ \n") != passage.context]
    process = sum(len(text) for text in body if _PROCESS_WORD.search(text) or _NO_PROSE.match(text))
    # A guide for contributors is mostly about taking part, so less evidence will do there.
    reads_as_process = not is_design and process > sum(map(len, body)) * (0.2 if _is_guide(name) else 0.5)
    if not (reads_as_process or has_process_heading):
        return passage
    demands = [
        (first, last)
        for first, last, text in blocks
        if _demands_of_code(text) or (_is_demanding(text) and not (has_process_heading or _PROCESS_WORD.search(text)))
    ]
    if not demands:
        return None
    return replace(passage, excerpt=passage.excerpt.part(demands[0][0], demands[-1][1]))


def _demands_of_code(text: str) -> bool:
    sentences = (sentence for sentence in _SENTENCE_END.split(text) if not _STEP.search(sentence))
    return any(_OBLIGATION.search(sentence) and _CODE_WORD.search(sentence) for sentence in sentences)


def _blocks(passage: Passage) -> Iterator[tuple[int, int, str]]:
    """The first line, last line and text of each paragraph or item."""
    held: list[str] = []
    for number, line in enumerate(chain(passage.excerpt.lines, [""]), passage.excerpt.start):
        if held and (not line.strip() or _BLOCK_START.match(line)):
            yield number - len(held), number - 1, "\n".join(held)
            held = []
        if line.strip():
            held.append(line)
