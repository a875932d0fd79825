"""What is kept of an agent's turn between one run of a hook and the next."""

import hashlib
import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from cli.hooks.messages import HookEvent, HookReply
from conf.settings import Settings
from workspace.file_access import FileAccess, repository_of
from workspace.git.snapshots import Snapshot, Snapshots

_KEPT_SECONDS = 2 * 24 * 3600  # no hook runs when a session is abandoned


@dataclass(frozen=True)
class SentFinding:
    """A finding that the agent was sent back with."""

    id: str
    headline: str


@dataclass(frozen=True)
class AgentTurn:
    """How a turn began, and how far its review has got."""

    turn_id: str = ""
    repository: str = ""  # empty outside one
    start: Snapshot | None = None
    rounds: int = 0  # how often the agent was sent back
    has_stopped: bool = False  # it was allowed to
    # While the agent is at work on findings:
    reviewed: str = ""  # the snapshot that they are about
    thread: str | None = None
    sent: tuple[SentFinding, ...] = ()

    @property
    def feedback_id(self) -> str:
        """A word in the feedback, by which it is known if it comes back as a prompt."""
        return self.reviewed[:12]

    def goes_on_with(self, event: HookEvent) -> bool:
        """Whether a prompt belongs to this turn. Gemini CLI submits feedback as one, and Codex a remark in mid-turn."""
        is_feedback = bool(self.sent) and self.feedback_id in event.prompt
        return is_feedback or (bool(event.turn_id) and event.turn_id == self.turn_id and not self.has_stopped)


class SessionFolder:
    """The folder in Confer's cache that holds a session's present turn."""

    def __init__(self, settings: Settings, session_id: str) -> None:
        name = hashlib.sha256(session_id.encode("utf-8", "replace")).hexdigest()[:32]
        self._folder = settings.folders.cache / "turns" / name
        self._file = self._folder / "turn.json"
        private = tuple(folder.resolve() for folder in asdict(settings.folders).values())
        access = FileAccess(self._folder, private=private, environment=settings.environment)
        self.snapshots = Snapshots(self._folder / "snapshots", access)

    def load(self) -> AgentTurn | None:
        """The turn, unless its start was not recorded."""
        try:
            return TypeAdapter(AgentTurn).validate_python(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def save(self, turn: AgentTurn) -> None:
        self._file.write_text(json.dumps(asdict(turn)), encoding="utf-8")

    def clear(self) -> None:
        """Forget this session's turn, and those of sessions that were abandoned."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for other in self._folder.parent.iterdir():
            with suppress(OSError):  # another session may be clearing it
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(other)


async def begin_turn(event: HookEvent, settings: Settings) -> HookReply:
    """Record the work tree as the agent finds it."""
    session = SessionFolder(settings, event.session_id)
    previous = session.load()
    if previous and previous.goes_on_with(event):
        return HookReply()
    session.clear()
    # Only the next stop shows for certain that this is a new turn, and not another hook's feedback.
    turn = AgentTurn(event.turn_id, rounds=previous.rounds if previous else 0)
    repository = repository_of(event.cwd.resolve())
    if repository:
        session.save(replace(turn, repository=str(repository), start=await session.snapshots.take(repository)))
        return HookReply()
    session.save(turn)
    if previous and not previous.repository:  # once is enough
        return HookReply()
    return HookReply(f"Confer reviews no turn that begins in {event.cwd}, which is not in a git repository.")
