"""What Confer needs of a forge, in terms that are the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from publish.forges.address import Address
from publish.forges.client import ForgeClient
from publish.forges.hunks import ChangedFile, Position

MARKER_START = "<!-- confer:"  # how every comment of Confer's begins


class User(NamedTuple):
    """An account. That of a deleted one has no name."""

    name: str
    id: int = 0  # only where the forge asks for it


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    """A pull request as it was at one moment."""

    title: str
    description: str
    base: str  # a commit of the target branch
    head: str
    is_fork: bool
    merge_base: str = ""  # only where the forge asks for it


@dataclass(frozen=True)
class Comment:
    """A comment, on a line or on the whole request."""

    id: int
    author: User
    body: str
    url: str = ""
    may_have_downvotes: bool = True  # False spares the request for them


@dataclass(frozen=True)
class Thread:
    """A comment on a line, and what became of it."""

    id: str  # for resolving it; empty if that cannot be done
    first: Comment
    replies: Sequence[Comment] = ()
    resolved_by: User | None = None


class NewThread(NamedTuple):
    """A comment that is to be attached to some lines."""

    position: Position
    body: str


class Forge(ABC):
    """One pull request on one forge. Every method that makes a request raises ForgeError."""

    batch_size: ClassVar[int] = 30  # the most threads for one `start_threads`

    def __init__(self, address: Address, warn: Callable[[str], None]) -> None:
        self.address = address
        self.warn = warn
        self.client = ForgeClient(address, self._credentials(address.token) if address.token else {}, warn)

    @abstractmethod
    def _credentials(self, token: str) -> Mapping[str, str]:
        """The headers that carry a token."""

    @abstractmethod
    def pull_request(self) -> PullRequest:
        """The request as it is now."""

    @abstractmethod
    def changed_files(self) -> list[ChangedFile]:
        """The change as the forge shows it."""

    @abstractmethod
    def account(self) -> User:
        """Whom the token belongs to."""

    @abstractmethod
    def may_write(self, user: User) -> bool | None:
        """Whether someone may push to the repository; None if this token cannot tell."""

    @abstractmethod
    def discussion(self) -> tuple[list[Comment], list[Thread]]:
        """The comments on the whole request, and the threads on its lines, each oldest first."""

    @abstractmethod
    def downvoters(self, comment: Comment) -> list[User]:
        """Who gave a thread's first comment a thumb down."""

    @abstractmethod
    def suggestion(self, code: str, position: Position) -> str:
        """The Markdown that offers this code in place of those lines."""

    @abstractmethod
    def start_threads(self, request: PullRequest, threads: Sequence[NewThread]) -> None:
        """Post comments on lines, with one request."""

    @abstractmethod
    def edit_thread(self, thread: Thread, body: str) -> None:
        """Replace the text of a thread's first comment."""

    @abstractmethod
    def resolve(self, thread: Thread) -> None:
        """Close a thread that has an id."""

    @abstractmethod
    def add_comment(self, body: str) -> None:
        """Post a comment on the whole request."""

    @abstractmethod
    def edit_comment(self, comment: Comment, body: str) -> None:
        """Replace the text of such a comment."""
