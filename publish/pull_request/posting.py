"""Writing an update, in an order that can be cut off anywhere: the next run then repeats nothing, and loses nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foundation.text import counted
from publish.forges.base import Forge, NewThread, PullRequest, User
from publish.forges.client import ForgeError
from publish.pull_request.history import History, has_summary, threads_since
from publish.pull_request.update import Edit, Update


@dataclass(frozen=True)
class Poster:
    """Writes on one pull request, whose comments were as `history` has them."""

    forge: Forge
    account: User
    request: PullRequest
    history: History

    def post(self, update: Update) -> Update:
        """Write an update, and return it without the threads that went to the summary instead. Raises ForgeError."""
        ids = list(update.threads)
        size = self.forge.batch_size
        for start in range(0, len(ids), size):
            self._start({each: update.threads[each] for each in ids[start : start + size]})
        started = threads_since(self.history, self.forge, self.account) if ids else {}
        self._edit(update.edits)
        # Last, since its state says that the code has been dealt with.
        self._summarise(update.summary.with_links({each: thread.first.url for each, thread in started.items()}).body())
        arrived = {each: thread for each, thread in update.threads.items() if each in started}
        return Update(arrived, update.edits, update.summary)

    def _start(self, threads: Mapping[str, NewThread]) -> None:
        """Start threads. Only those that the forge plainly rejected are sent again, in halves, to find the bad one."""
        try:
            self.forge.start_threads(self.request, list(threads.values()))
        except ForgeError as error:
            if error.is_forbidden or error.is_rate_limit:
                raise
            started = threads_since(self.history, self.forge, self.account)
            missing = [each for each in threads.items() if each[0] not in started]
            if missing and error.is_rejected and len(threads) > 1:
                middle = len(missing) // 2
                for half in filter(None, (missing[:middle], missing[middle:])):
                    self._start(dict(half))
            elif missing:
                self.forge.warn(f"The summary has {counted(len(missing), 'finding')} that got no thread. {error}")

    def _edit(self, edits: Sequence[Edit]) -> None:
        may_resolve = True
        for thread, body, closes in edits:
            # Before it is resolved, which would otherwise read as a dismissal by this account.
            self.forge.edit_thread(thread, body)
            if closes and may_resolve and thread.id and not thread.resolved_by:
                try:
                    self.forge.resolve(thread)
                except ForgeError as error:
                    may_resolve = False
                    if not error.is_forbidden:  # few jobs have the right, and the note in the comment is enough
                        self.forge.warn(f"Threads were marked as closed, but not resolved. {error}")

    def _summarise(self, body: str) -> None:
        summary = self.history.summary
        if summary:
            if summary.body.strip() != body.strip():
                self.forge.edit_comment(summary, body)
            return
        try:
            self.forge.add_comment(body)
        except ForgeError as error:
            if error.is_forbidden or error.is_rate_limit or not has_summary(self.forge, self.account):
                raise
