"""The proving stage: which findings get a test, and what each attempt comes to."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from checks.check_runner import CheckRunner
from checks.edits import prose_of
from checks.patch import diff
from checks.results import CheckResults
from consultation.consultant import Consultant
from consultation.estimate import RequestEstimate
from foundation.errors import ConferError
from foundation.text import counted
from patching.loop import LoopEnd, run_loop
from patching.reproduction import ReproductionJudge, first_run, why_untestable
from review.answers import Answers
from review.finding import Finding, Proof
from review.planning import ReviewPlan
from review.proofs.author import CODE_TOKENS, ProofAuthor, proof_question
from review.proofs.limits import CostLimit, ProofLimits, likely_usd
from workspace.files import gather
from workspace.roles import FileRole, code_family_of, role_of

_ROUNDS = 2
_REASON_CHARS = 500
_CANCELLED = "The call ended before the proof did."


class _Chosen(NamedTuple):
    """A finding that is to be tried."""

    finding: Finding
    file: str  # from the project's top
    runner: CheckRunner
    first: CheckResults  # of the runner, without a new test


class Prover:
    """Proves one review's findings side by side. What has been settled can be read however that ends."""

    def __init__(self, runner: CheckRunner, limits: ProofLimits, consultant: Consultant) -> None:
        self._runner = runner
        self._limits = limits
        self._consultant = consultant
        self._cost = CostLimit(consultant.log.run, limits.most_usd)
        self._requests = asyncio.Semaphore(consultant.resources.settings.parallel_requests)
        self._proofs: dict[str, Proof] = {}  # by the finding's id
        self._first_runs: dict[tuple[Path, str | None], CheckResults] = {}  # by package and language

    def estimate(self, plan: ReviewPlan) -> list[RequestEstimate]:
        """One request for each proof that the limits allow, to the dearest member."""
        local = {panelist.model.provider for panelist in plan.whole.panel if panelist.model.local}

        def usd(request: RequestEstimate) -> float:
            return likely_usd(request, is_local=request.provider in local)

        drafts = [draft for part in plan.plans for draft in part.drafts.values()]
        requests = [RequestEstimate.of(draft.model.name, draft.model, draft.prompt, CODE_TOKENS) for draft in drafts]
        if not requests:
            return []
        dearest = max(requests, key=usd)
        left = self._limits.most_usd - sum(map(usd, plan.estimate.requests))
        affordable = max(0, int(left / usd(dearest))) if usd(dearest) else self._limits.most_proofs
        count = min(affordable, self._limits.most_proofs)
        self._consultant.log.warn(
            f"The estimate allows for {counted(count, 'proof')}. Fewer findings need fewer, and a test that fails to"
            f" show its finding is tried once more, within max_cost_usd of {self._limits.most_usd:g}."
        )
        return [replace(dearest, label=f"{dearest.label}, proof {number + 1}") for number in range(count)]

    async def prove(self, findings: Sequence[Finding], answers: Answers) -> None:
        """Try the first findings that can be tested. A proof's failure is its own, and is never raised."""
        chosen: list[_Chosen] = []
        for finding in findings:
            if finding.is_refuted:
                continue
            try:
                chosen.append(await self._admit(finding, answers, len(chosen)))
            except ConferError as error:
                self._proofs[finding.id] = Proof("not_attempted", _brief(str(error)))
        self._consultant.log.begin_stage("proving")
        # All the questions come first, so that the cost limit admits the findings in the order of their rank.
        questions = [await proof_question(*each, answers, self._consultant) for each in chosen]
        async with asyncio.TaskGroup() as group:  # which waits for every proof to unwind, so that each is kept
            for (finding, file, runner, first), question in zip(chosen, questions, strict=True):
                author = ProofAuthor(question, self._consultant, self._cost)
                judge = ReproductionJudge(runner, file, first)
                group.create_task(self._prove_one(finding, author, judge))

    def with_proofs(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings with what is known so far, the reproduced ones first."""
        unfinished = Proof("not_attempted", _CANCELLED)
        proved = [f if f.is_refuted else replace(f, proof=self._proofs.get(f.id, unfinished)) for f in findings]
        return sorted(proved, key=lambda finding: not finding.is_reproduced)

    async def _admit(self, finding: Finding, answers: Answers, taken: int) -> _Chosen:
        """Get a finding ready to be tried. Raises why it is not to be tried."""
        limits = self._limits
        off_loop = self._consultant.resources.off_loop
        if not finding.reaches(limits.least_severity):
            raise ConferError(f"It is less severe than {limits.least_severity}.")
        if taken == limits.most_proofs:
            raise ConferError(f"It is beyond max_proofs of {limits.most_proofs}.")
        file = await off_loop(self._file_in_tree, finding, answers)
        runner = await off_loop(self._runner.for_tests_of, file)
        suite = _suite_of(runner, file)
        if suite not in self._first_runs:
            self._first_runs[suite] = await first_run(runner, file)
        if obstacle := why_untestable(self._first_runs[suite], runner):
            raise ConferError(obstacle)
        return _Chosen(finding, file, runner, self._first_runs[suite])

    def _file_in_tree(self, finding: Finding, answers: Answers) -> str:
        """A finding's file from the project's top. Raises unless the working tree has its code. This blocks."""
        target = self._runner.target
        path = Path(os.path.realpath(target.root / finding.file.replace("\0", "")))
        is_own = path.is_relative_to(target.root) and os.path.isfile(path)  # noqa: PTH113 - never raises
        on_disk = gather([str(path)], target.access).excerpts if is_own else ()
        if not on_disk:
            raise ConferError("It names no file of the project's working tree, where tests run.")
        file = path.relative_to(target.root).as_posix()
        if role_of(file) is FileRole.TEST:
            raise ConferError("It is about a test.")
        # The quote of a change that the disk does have may be a line that it removes.
        is_current = finding.citation == "missing" or finding.file in answers.plan.whole.context.changed
        quoted = "".join(finding.quote.strip().partition("\n")[0].split())
        if not is_current and quoted not in "".join(on_disk[0].text.split()):
            raise ConferError("Tests run on the working tree, which does not have the code that it quotes.")
        return file

    async def _prove_one(self, finding: Finding, author: ProofAuthor, judge: ReproductionJudge) -> None:
        resources = self._consultant.resources
        unfinished = _CANCELLED
        try:
            async with self._requests:
                end = await run_loop(author, judge, self._runner.tree, resources.off_loop, rounds=_ROUNDS)
            unfinished = _why_ended(end)
        except ConferError as error:
            unfinished = str(error)
        finally:
            self._proofs[finding.id] = self._proof_of(judge, author.model, unfinished)

    def _proof_of(self, judge: ReproductionJudge, model: str, why_ended: str) -> Proof:
        """Sum up a judge's last trial. `why_ended` is the reason if there was none, or it did not finish."""
        trial = judge.trial
        if trial is None:
            return Proof("not_attempted", _brief(why_ended))
        test = (trial.test.after or b"").decode(errors="replace")
        proof = Proof("not_attempted", _brief(why_ended), model, trial.test.path, test, trial.failure)
        if trial.shortcoming:
            return proof._replace(status="not_reproduced", reason=trial.shortcoming)
        if not trial.is_reproduced:
            return proof
        patch, _ = diff([*trial.fix, trial.test], self._runner.target.root, self._consultant.resources.secrets)
        return proof._replace(status="reproduced", reason="", patch=patch)


def _suite_of(runner: CheckRunner, file: str) -> tuple[Path, str | None]:
    """What the files that one first run speaks for have in common."""
    target = runner.target
    if target.commands.test:
        return target.folder, None
    family = code_family_of(file)
    return Path(file).parent if family == "go" else target.folder, family  # Go compiles each folder by itself


def _why_ended(end: LoopEnd) -> str:
    """Why a loop gave no test that could be judged."""
    if end.error:
        return str(end.error)
    if end.last.missing_files:
        return f"The model asked for code that it did not get: {', '.join(end.last.missing_files)}."
    return end.refusals[-1] if end.refusals else f"The model wrote no test. It said: {prose_of(end.last.text)}"


def _brief(reason: str) -> str:
    return reason if len(reason) <= _REASON_CHARS else f"{reason[:_REASON_CHARS]}…"
