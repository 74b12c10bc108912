"""The errors that users see, and helpers for their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

from crawler.reasons import Reason


class CrawleryError(Exception):
    """Something that the user can put right. The message gives the value, the reason and the remedy."""

    # The part of a definition that it is about, such as "urls" or an option's name, if that is known.
    field: str | None = None


class UsageError(CrawleryError):
    """A mistake in a command's arguments or a crawl's options."""


class NotFound(CrawleryError):
    """There is no such crawl, run or archive."""


class Conflict(CrawleryError):
    """The crawl is not in a state that allows this."""


class Unavailable(CrawleryError):
    """Redis, the broker or the result store cannot be used for now."""


class Forbidden(CrawleryError):
    """The key of one of the server's callers does not allow this."""


class LimitReached(CrawleryError):
    """One of the server's callers has too much going on at once. The same call may succeed later."""


class StillRunning(CrawleryError):
    """The time for waiting has run out. The crawl goes on."""


class CheckFailed(CrawleryError):
    """A run has finished, but has too few items or too many failures, or looks broken."""


class PageError(CrawleryError):
    """Why one page failed. `reason` is a short stable word; `detail` is for people."""

    def __init__(
        self, reason: str, detail: str = "", *, status: int | None = None, retryable: bool = False
    ) -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        # A Reason becomes a plain str, so that a spider can put it in an item or a message as it is.
        self.reason = str(reason)
        self.detail = detail
        self.status = status
        self.retryable = retryable
        # Set when it is certain that the site has not acted on the request, as when no connection was made.
        self.was_not_sent = False


class Retry(PageError):
    """Raised by a parser to have its page fetched again, as for a block page that came with a 200."""

    def __init__(self, detail: str = "") -> None:
        super().__init__(Reason.RETRY_REQUESTED, detail, retryable=True)


class LocalFault(PageError):
    """This machine lacks something, such as room on a disk. The site is not at fault, so no try is spent."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.LOCAL_FAULT, detail, retryable=True)


class SessionEnded(PageError):
    """The spider has found that a request's session no longer works."""


class SessionExpired(SessionEnded):
    """Raised by on_response or a parser to have the session log in again, and the page fetched again."""

    def __init__(self, detail: str = "") -> None:
        super().__init__(Reason.SESSION_EXPIRED, detail)


class Blocked(SessionEnded):
    """Raised by on_response or a parser to retire the session, and have the page fetched with another."""

    def __init__(self, detail: str = "") -> None:
        super().__init__(Reason.BLOCKED, detail)


@contextmanager
def about_field(name: str) -> Iterator[None]:
    """An error in this block is about this field, unless it is known to be about another."""
    try:
        yield
    except CrawleryError as error:
        error.field = error.field or name
        raise


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that offers the nearest known word, or nothing."""
    close = get_close_matches(word, list(known), n=1)
    return f'; did you mean "{close[0]}"?' if close else ""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise an error if an optional extra is missing, with the command that installs it."""
    if find_spec(module) is None:
        raise CrawleryError(
            f'{purpose} needs the "{extra}" extra, which is not installed; '
            f'in Crawlery\'s folder, run: pip install ".[{extra}]"'
        )
