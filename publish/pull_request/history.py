"""What earlier runs posted on a pull request, and which findings people have turned down since."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from publish.forges.base import Comment, Forge, Thread, User
from publish.pull_request.state import Record, State
from review.memory.records import ID_PATTERN, REASON_CHARS, Dismissal

_COMMAND = re.compile(rf"^/confer[ \t]+dismiss[ \t]+`?({ID_PATTERN})\b`?[ \t:,-]*(.*)", re.IGNORECASE | re.MULTILINE)
# At the start, and as a whole clause: "False positive? I doubt it" and "Not a bug in X but in Y" turn nothing down.
_REFUSAL = re.compile(
    r"\s*(?:/confer[ \t]+dismiss\b|(?:won['’]?t[ -]?fix|false positive|not a bug|not an issue|by design|intentional"
    r"|working as intended|dismiss(?:ed)?)[ \t]*(?:[.,:;!\r\n–—-]|because\b|$))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Posted:
    """A finding that an earlier run posted: in a thread, or else in the summary."""

    record: Record
    thread: Thread | None = None
    dismissal: Dismissal | None = None

    @property
    def id(self) -> str:
        return self.record.finding.id

    @property
    def is_open(self) -> bool:
        return self.record.status == "open" and self.dismissal is None

    @property
    def newest_thread(self) -> int:
        """The id of the comment that starts its latest thread; 0 if it never had one."""
        return self.thread.first.id if self.thread else self.record.after_thread


@dataclass(frozen=True)
class History:
    """Confer's own comments on a pull request."""

    posted: Sequence[Posted] = ()  # one for each id
    state: State = field(default_factory=State)
    summary: Comment | None = None
    last_comment: int = 0  # the id of anyone's newest comment on the whole request

    @property
    def dismissals(self) -> list[Dismissal]:
        return [each.dismissal for each in self.posted if each.dismissal]


def read_history(forge: Forge, account: User) -> History:
    """Read the comments that this account wrote, and what people with write access made of them."""
    comments, threads = forge.discussion()
    summary, state = _summary(comments, account)
    posted = {record.finding.id: Posted(record) for record in state.records}
    for thread, record in _own_threads(threads, account):
        listed = posted.get(record.finding.id)
        if not listed or thread.first.id > listed.record.after_thread:
            posted[record.finding.id] = Posted(record, thread)
    commands = [comment for comment in comments if _COMMAND.search(comment.body) and not State.marks(comment.body)]

    @cache
    def may_write(user: User) -> bool:
        answer = bool(user.name) and forge.may_write(user)
        if answer is None:
            forge.warn(
                f"{user.name}'s dismissals do not count, since this token cannot tell whether they have write access."
                " Give its account the right to see the repository's permissions."
            )
        return bool(answer)

    def with_dismissal(each: Posted) -> Posted:
        if each.record.status == "open":
            for user, reason in _objections(each, commands, forge):
                if may_write(user):
                    finding = each.record.finding
                    dismissal = Dismissal(reason=reason[:REASON_CHARS], by=user.name, on="", finding=finding)
                    return replace(each, dismissal=dismissal)
        return each

    last_comment = max((comment.id for comment in comments), default=0)
    return History([with_dismissal(each) for each in posted.values()], state, summary, last_comment)


def threads_since(history: History, forge: Forge, account: User) -> dict[str, Thread]:
    """The threads that this account has started since a history was read, by their findings' ids."""
    newest = {each.id: each.newest_thread for each in history.posted}
    latest = {record.finding.id: thread for thread, record in _own_threads(forge.discussion()[1], account)}
    return {each: thread for each, thread in latest.items() if thread.first.id > newest.get(each, 0)}


def has_summary(forge: Forge, account: User) -> bool:
    return _summary(forge.discussion()[0], account)[0] is not None


def _summary(comments: Sequence[Comment], account: User) -> tuple[Comment | None, State]:
    """The first summary. If its state is damaged, it is still the one to edit, and everything is read again."""
    own = (each for each in comments if _is_by(each, account) and State.marks(each.body))
    summary = next(own, None)
    return summary, (State.of(summary.body) if summary else None) or State()


def _own_threads(threads: Sequence[Thread], account: User) -> Iterator[tuple[Thread, Record]]:
    for thread in sorted(threads, key=lambda thread: thread.first.id):
        record = Record.of(thread.first.body) if _is_by(thread.first, account) else None
        if record:
            yield thread, record


def _is_by(comment: Comment, account: User) -> bool:
    return comment.author.name.casefold() == account.name.casefold()


def _objections(posted: Posted, commands: Sequence[Comment], forge: Forge) -> Iterator[tuple[User, str]]:
    """Yield everyone who turned a finding down, and why: first those who gave a reason."""
    for comment in commands:
        for finding_id, reason in _COMMAND.findall(comment.body):
            if finding_id.lower() == posted.id and comment.id > posted.record.after_comment:
                yield comment.author, reason.strip() or "No reason given."
    thread = posted.thread
    if thread is None:
        return
    for reply in thread.replies:
        if _REFUSAL.match(reply.body):
            yield reply.author, reply.body.strip()
    if thread.resolved_by:
        said = [reply.body.strip() for reply in thread.replies if reply.author == thread.resolved_by]
        yield thread.resolved_by, next(filter(None, reversed(said)), "Resolved its thread.")
    for user in forge.downvoters(thread.first) if thread.first.may_have_downvotes else ():
        yield user, "Gave it a thumb down."
