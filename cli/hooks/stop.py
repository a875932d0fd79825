"""Deciding whether an agent may stop, or is sent back with findings."""

from dataclasses import replace
from pathlib import Path
from typing import Final

from cli.hooks.messages import HookEvent, HookReply
from cli.hooks.turns import AgentTurn, SessionFolder
from conf.settings import Settings
from workspace.file_access import repository_of
from workspace.git.snapshots import Snapshot

MOST_ROUNDS: Final = 2


async def end_turn(event: HookEvent, settings: Settings) -> HookReply:
    """Review what the agent has changed since its turn began."""
    session = SessionFolder(settings, event.session_id)
    turn = session.load()
    if turn is None or (turn.has_stopped and not event.stop_hook_active):
        return HookReply(
            "Confer did not review this turn, because its start was not recorded. If that happens again, repeat"
            " `confer install CLIENT --review-on-stop`, and let the client run both of its hooks."
        )
    if turn.start is None:
        return HookReply()
    if not (event.stop_hook_active or turn.sent):
        turn = replace(turn, rounds=0)
    end = await session.snapshots.take(Path(turn.repository))
    # Whatever happens from here on, this work is not paid for twice if another hook keeps the agent going.
    session.save(AgentTurn(turn.turn_id, turn.repository, end, turn.rounds, has_stopped=True))
    reply = await _judge(turn, end, session, settings)
    notices = [reply.notice, _elsewhere(event, Path(turn.repository), end)]
    return replace(reply, notice="\n".join(filter(None, notices)))


async def _judge(turn: AgentTurn, end: Snapshot, session: SessionFolder, settings: Settings) -> HookReply:
    base = await session.snapshots.base_of_own_work(Path(turn.repository), turn.start, end)
    if base == end.commit:
        return HookReply("Confer let the agent stop: it has undone its edits." if turn.sent else "")
    from cli.hooks import reviewing  # most turns edit nothing, and are spared the import of the whole product

    if end.commit == turn.reviewed:
        open_findings = await reviewing.describe_sent(turn, settings)
        return HookReply(f"Confer let the agent stop: it made no edit for these findings.\n{open_findings}")
    if turn.rounds >= MOST_ROUNDS:
        notice = f"Confer let the agent stop: {MOST_ROUNDS} rounds have passed. Its last edits were not reviewed."
        open_findings = await reviewing.describe_sent(turn, settings)
        return HookReply(f"{notice} They were meant to fix:\n{open_findings}" if open_findings else notice)
    reply, turn = await reviewing.review_turn(replace(turn, reviewed=end.commit), base, session, settings)
    if reply.feedback:
        session.save(replace(turn, rounds=turn.rounds + 1, has_stopped=False))
    return reply


def _elsewhere(event: HookEvent, repository: Path, end: Snapshot) -> str:
    """A warning if the agent has moved to a repository or worktree of which there is no snapshot."""
    present = repository_of(event.cwd.resolve())
    if present is None or present == repository:
        return ""
    if any(present.is_relative_to(repository / name) for name in end.inner):
        return ""
    return f"Confer did not review {present}, because this turn began in {repository}."
