"""Which rules bear on a call. Unlike a search, this must often answer "none", so scores are on a fixed scale."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from knowledge.model import KnowledgeEntry
from knowledge.passages import Passage
from knowledge.semantic import SemanticRanker
from knowledge.words import count_stems, stems

# 1 is about what one rare word of a short question earns in a passage's text.
_RELEVANT = 0.55
_PER_DOUBLING = 0.14  # of the amount of text, in which some passage will match by chance
_IN_CODE = 1.6  # what a long passage earns by chance from a long file
_LONG_CODE = 100  # different words
_LONG_RULE = 40  # different words
_OF_BEST = 0.35  # a rule with less than this share of the best score is dropped,
_SURE = 0.95  # unless it has this score
_OF_QUERY = 0.8  # a rule that has nearly all of a short question bears on it, however much text there is
_KEYWORD_WEIGHT = 2
_USUAL_WORDS = 60
# Up to this many different words count in full; in a longer text, each is likelier to match by chance.
_TEXT_WORDS = 6
_PATH_WORDS = 6
_CODE_WORDS = 10
_SAMPLE_CHARS = 60_000
_STEMS = 150
_FEW_RULES = 20  # among fewer rules, a shared word is not yet a common one

_EMPTY_WORDS = """
    code file line function method use using used make get set new need want please look see way thing work one two
    like good right wrong best help tell think know must never always may might kind full project src lib app main
    index def class return import self none true false null nil else elif try except catch finally raise pass const
    let var func fn pub mut public private static void int str string bool package end value name data diff git
    thanks ok yes sense go idea happen difference between instead really still something anything next
"""
_TASK_WORDS = "review debug refactor analyze check fix bug issue problem change commit explain add write"
_TRACEBACK_WORDING = re.compile(r"Traceback \(most recent call last\)|During handling of the above exception.*")
_LANGUAGES = {
    ".py": "python",
    ".js": "javascript",
    ".jsx": "javascript react",
    ".ts": "typescript",
    ".go": "golang",
    ".tsx": "typescript react",
    ".rs": "rust",
    ".rb": "ruby",
    ".kt": "kotlin",
    ".cs": "c#",
    ".cpp": "c++",
    ".sh": "shell bash",
    ".tf": "terraform",
    ".yml": "yaml",
}
# Rules under such a heading need share no word with the code that breaks them.
_FOR_ALL_CODE = re.compile(
    r"cod(?:e|ing)[ _-](?:style|standards?|conventions?|rules|guidelines|review)|style ?guide|review checklist", re.I
)
# Nor need one that says what every change must have: it is broken by what a diff lacks.
_FOR_EVERY_CHANGE = re.compile(
    r"\b(?:every|each|all|any) [\w -]{0,40}\b(?:change|fix|feature|commit|patch|pull request|PR)e?s?\b"
    r"[^.]{0,60}\b(?:needs?|must|should|requires?)\b",
    re.I,
)


Rule = Passage | KnowledgeEntry


class RuleQuery:
    """What a call is about: stems, each with a weight of at most 1. `paths` start at the project's top."""

    def __init__(
        self, text: str, paths: Sequence[PurePath] = (), code: Sequence[str] = (), *, finds_code: bool = False
    ) -> None:
        said = count_stems(_TRACEBACK_WORDING.sub("", text[:_SAMPLE_CHARS]))
        places = (f"{path.parent.as_posix()} {path.stem} {_LANGUAGES.get(path.suffix, '')}" for path in paths[:500])
        written = count_stems("\n".join(each[: max(_SAMPLE_CHARS // len(code), 600)] for each in code[:100]))
        asked = _weigh(said, _TEXT_WORDS)
        self.named = asked | {
            stem: max(weight, asked.get(stem, 0))
            for stem, weight in _weigh(count_stems(" ".join(places)), _PATH_WORDS).items()
        }
        # A word counts once, so the code adds only what it gives beyond the prompt and the paths.
        self.in_code = {
            stem: max(0, weight - self.named.get(stem, 0)) for stem, weight in _weigh(written, _CODE_WORDS).items()
        }
        self.breadth = min(1, len(written) / _LONG_CODE)
        # "review" says nothing in a passage's text, and much in its heading.
        self.tasks = dict.fromkeys(sorted(said.keys() & stems(_TASK_WORDS)), _RELEVANT)
        self.questions = [text] if asked else []
        self.has_code = bool(code) or finds_code


def _weigh(counts: Counter[str], in_full: int) -> dict[str, float]:
    """Weigh the informative stems of a text. Beyond `in_full` different ones, each counts for less."""
    unsaid = set(stems(_TASK_WORDS + _EMPTY_WORDS))
    stress = {stem: 1 + math.log(n) for stem, n in counts.items() if _is_informative(stem) and stem not in unsaid}
    length = math.hypot(*stress.values()) / math.sqrt(in_full)
    return {stem: min(1, value / length) for stem, value in stress.items()}


def _is_informative(stem: str) -> bool:
    return not stem.isdigit() and (len(stem) > 1 or not stem.isascii())


class RuleIndex:
    """A set of rules, searchable by their word stems.

    `background` is the project's other prose. It is never chosen, but shows which words are too common to mean much.
    """

    def __init__(
        self, rules: Sequence[Rule] = (), *, background: Sequence[Passage] = (), for_all_code: bool = False
    ) -> None:
        self.rules = rules
        self.background = background
        self.general = [
            rule
            for rule in rules
            if for_all_code or _FOR_ALL_CODE.search(rule.context) or _FOR_EVERY_CHANGE.search(rule.content)
        ]
        self._damping = [0.25 + 0.75 * max(1, rule.words.total() / _USUAL_WORDS) for rule in rules]
        amount = sum(rule.words.total() for rule in (*rules, *background)) / _USUAL_WORDS
        self._chance_score = _RELEVANT + _PER_DOUBLING * math.log2(max(1, amount / _FEW_RULES))
        self._chance_in_code = [_IN_CODE * min(1, len(rule.words) / _LONG_RULE) for rule in rules]
        self._rules_with: defaultdict[str, list[int]] = defaultdict(list)
        for position, rule in enumerate(rules):
            for stem in rule.keywords.keys() | rule.words.keys():
                self._rules_with[stem].append(position)
        self._in_background = Counter(stem for passage in background for stem in passage.words)

    def relevant_to(self, query: RuleQuery) -> dict[Rule, float]:
        """Score the rules that bear on a query, and leave out the rest.

        BM25, with rarity scaled to at most 1, so that a score means the same among 3 rules as among 3,000.
        """
        scores = self._scores(query.named)
        for at, score in self._scores(query.tasks, in_text=False).items():
            scores[at] += score
        for at, score in self._scores(query.in_code).items():
            scores[at] += max(0, score - self._chance_in_code[at] * query.breadth)
        most = sum(weight * self._rarity(stem) for stem, weight in [*query.named.items(), *query.in_code.items()])
        enough = min(self._chance_score, most * _OF_QUERY)
        floor = max(_RELEVANT, enough, min(_SURE, max(scores.values(), default=0) * _OF_BEST))
        return {self.rules[at]: scores[at] for at in sorted(scores) if scores[at] >= floor}

    def _scores(self, weights: dict[str, float], *, in_text: bool = True) -> defaultdict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        shared = {stem: weights[stem] * self._rarity(stem) for stem in weights.keys() & self._rules_with.keys()}
        for stem in sorted(shared, key=lambda stem: (-shared[stem], stem))[:_STEMS]:
            for at in self._rules_with[stem]:
                rule = self.rules[at]
                times = rule.words[stem] if in_text else 0
                strength = max(2 * times / (times + self._damping[at]), _KEYWORD_WEIGHT * (stem in rule.keywords))
                scores[at] += shared[stem] * strength
        return scores

    def _rarity(self, stem: str) -> float:
        size = max(len(self.rules) + len(self.background), _FEW_RULES)
        holders = len(self._rules_with.get(stem, ())) + self._in_background[stem]
        return math.log1p(size / max(holders, 1)) / math.log1p(size)


def choose(indexes: Sequence[RuleIndex], query: RuleQuery, ranker: SemanticRanker) -> list[Rule]:
    """The rules for a query, best first. This blocks.

    Each index has its own least score: a strong passage is no reason to drop an entry.
    """
    scores = {rule: score for index in indexes for rule, score in index.relevant_to(query).items()}
    candidates = [rule for index in indexes for rule in index.rules]
    ranked = ranker.widen(sorted(scores, key=lambda rule: -scores[rule]), candidates, query.questions)
    general = [rule for index in indexes for rule in index.general if query.has_code]
    return list(dict.fromkeys([*ranked, *general]))
