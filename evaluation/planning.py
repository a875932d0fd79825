"""What an evaluation will do, what of it is done already, and what the rest is likely to cost."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conf.settings import ThinkingMode
from conversation.caller import Caller
from evaluation.mining import Case, mine
from evaluation.replay import TOOL, PassedOverError, Stage
from evaluation.scratch import scratch_folder
from evaluation.trials import Reviewer, Trial, TrialStore
from foundation.errors import InputError
from providers.types import Category, Model
from review.pipeline import REVIEW_PROMPTS
from tools.services import Services
from workspace.file_access import repository_of
from workspace.git.command import Git, GitError

_AUTO_PANEL = 3
_CHANGE_ALONE = 2  # commits of history, which is all that an estimate reads

Pair = tuple[str, Reviewer]  # a change's id, and who reviews it
OnProgress = Callable[[str, int, int], None]  # what is being done, how many are done, and out of how many


@dataclass(frozen=True)
class Request:
    """What the user wants measured."""

    folder: Path
    models: Sequence[str]
    is_panel: bool  # `auto` then stands for several
    most_cases: int
    thinking: ThinkingMode | None
    fresh: bool  # earlier results are to be asked for again


@dataclass(frozen=True)
class Plan:
    """The cases and the reviewers, with each pair of them either done or estimated."""

    request: Request
    git: Git
    cases: Sequence[Case]
    reviewers: Sequence[Reviewer]
    terms: Sequence[object]  # see TrialStore
    done: Mapping[Pair, Trial]
    estimates: Mapping[Pair, float | None]
    warnings: Sequence[str]

    def estimates_of(self, reviewer: Reviewer) -> list[float | None]:
        """The likely cost of each review that is still to be asked of this model."""
        return [usd for (_, whose), usd in self.estimates.items() if whose == reviewer]

    @property
    def known_usd(self) -> float:
        """The estimate for the models whose price is known."""
        return sum(usd or 0 for usd in self.estimates.values())


async def make_plan(request: Request, services: Services, caller: Caller, on_progress: OnProgress) -> Plan:
    """Mine the cases, and estimate the reviews that are not stored yet. No model is asked."""
    top = repository_of(Path(os.path.realpath(request.folder)))
    if top is None:
        raise InputError(f"{request.folder} is not in a git repository. Run this in the one whose bugs are to be used.")
    git = await Git.open(top, services.file_access(caller), services.settings.environment)
    models = await _resolve(request, services)
    reviewers = _labelled(models)
    mined = await mine(git, request.most_cases, lambda found: on_progress("Finding cases", found, request.most_cases))
    warnings = [*mined.warnings, *(model.caveat for model in models if model.caveat)]
    terms = await _terms(request, services)
    stored = TrialStore(services.store, services.threads.ttl, terms)
    cases = []
    done: dict[Pair, Trial] = {}
    estimates: dict[Pair, float | None] = {}
    with scratch_folder() as scratch:
        stage = Stage(services, git, scratch, request.thinking)
        for position, case in enumerate(mined.cases):
            on_progress("Estimating", position, len(mined.cases))
            trials = {each: None if request.fresh else await stored.get(case, each) for each in reviewers}
            try:
                estimates |= await _estimates(stage, case, [each for each in reviewers if trials[each] is None])
            except (PassedOverError, GitError) as error:
                warnings.append(f"The change {case.change.id[:10]} was left out: {error}")
                continue
            cases.append(case)
            done |= {(case.change.id, reviewer): trial for reviewer, trial in trials.items() if trial}
    if not cases:
        raise InputError(f"No past bug could be replayed. {warnings[-1]}")
    return Plan(request, git, cases, reviewers, terms, done, estimates, warnings)


async def _estimates(stage: Stage, case: Case, reviewers: Sequence[Reviewer]) -> dict[Pair, float | None]:
    if not reviewers:
        return {}
    async with stage.replay(case, depth=_CHANGE_ALONE) as replay:
        return {(case.change.id, reviewer): await replay.estimate(reviewer) for reviewer in reviewers}


async def _resolve(request: Request, services: Services) -> list[Model]:
    """The models that the names mean, each once."""
    models: list[Model] = []
    for name in request.models or [services.settings.default_model]:
        if request.is_panel and name.lower() == "auto":
            models += await services.models.strongest(_AUTO_PANEL)
        else:
            models.append(await services.models.resolve(name, Category.REASONING))
    if not models:
        raise InputError("No model could be picked for `auto`. Name the models with -m; `confer models` lists them.")
    return list({model.id: model for model in models}.values())


def _labelled(models: Sequence[Model]) -> list[Reviewer]:
    names = [model.name for model in models]
    return [Reviewer(model.name if names.count(model.name) == 1 else model.id, model.id) for model in models]


async def _terms(request: Request, services: Services) -> list[object]:
    """What shapes a review. When any of it changes, earlier results no longer say how a model would do."""
    settings = services.settings
    prompt = await services.prompts.compose((TOOL, *REVIEW_PROMPTS))
    budgets = [settings.context_tokens, settings.design_tokens, settings.part_tokens, settings.request_rounds]
    return [request.thinking, prompt.template, *budgets]
