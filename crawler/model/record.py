"""What a crawl hands to the result store, and what it reads back."""

import json
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from crawler.errors import Unavailable
from crawler.model.capture import Capture
from crawler.model.hot_path import quick_dataclass
from crawler.reasons import Reason

EndState = Literal["done", "failed", "skipped"]
# Why a run was published: it is healthy or was accepted, or else --no-strict has let it through.
Publication = Literal["healthy", "forced"]


def can_be_retried(state: EndState, reason: str | None) -> bool:
    return state == "failed" or reason == Reason.TRAP


class StoreError(Unavailable):
    """The result store cannot be opened, read or written. The message never holds a password."""


@quick_dataclass
class Record:
    """What became of one request."""

    # Records wait in Redis as JSON arrays in this order, so a new field goes last and has a default.
    id: int
    url: str
    outcome: EndState
    # None for an ordinary page. A redirect and a sitemap are done, with "redirect" or "sitemap".
    reason: str | None = None
    detail: str | None = None
    status: int | None = None
    depth: int = 0
    referrer: str | None = None
    # The id of the request that led here.
    parent: int | None = None
    method: str = "GET"
    parser: str = "parse"
    attempts: int = 1
    # Seconds since the epoch.
    fetched_at: float = 0.0
    seconds: float | None = None
    size: int | None = None
    media_type: str | None = None
    # A redirect's target.
    location: str | None = None
    # Text from which `retry` queues the request again. It may hold secrets, so it is never shown.
    request: str | None = field(default=None, repr=False)
    # The session and the proxy that it was sent through. The proxy's URL holds no password.
    session: str | None = None
    proxy: str | None = None
    # The name under which its body was saved.
    file: str | None = None

    def to_json(self) -> str:
        return _compact(_values(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        return cls(*json.loads(text))

    def exported(self) -> dict[str, object]:
        """The fields that people may see. Ids are left out: they mean nothing outside the store."""
        shown = {name: getattr(self, name) for name in _EXPORTED}
        shown["fetched_at"] = datetime.fromtimestamp(self.fetched_at, UTC).isoformat(timespec="milliseconds")
        return shown


RECORD_FIELDS = tuple(f.name for f in fields(Record))
_EXPORTED = tuple(name for name in RECORD_FIELDS if name not in ("id", "parent", "request"))
_values = attrgetter(*RECORD_FIELDS)
_compact = json.JSONEncoder(separators=(",", ":")).encode


@quick_dataclass
class Commit:
    """All that one commit gives to the store."""

    # This grows with each commit, so that the store can tell a newer version of a request from a replay.
    sequence: int
    record: Record | None = None
    # JSON objects, kept as they are written: the order of keys and the digits of decimals matter.
    items: list[str] = field(default_factory=list)
    # The URL and the reason of each link that was not accepted, and the page they were found on.
    refusals: list[tuple[str, str]] = field(default_factory=list)
    referrer: str | None = None
    # The files that the spider saved, each named by the hash of its content.
    files: dict[str, bytes] = field(default_factory=dict)
    # This is set only with --archive.
    capture: Capture | None = None
    # What features keep about the page, such as an audit's links. Each feature has its own key.
    attachments: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.items and self.record is None:
            raise ValueError("items need a record, or a replay would double them")


@dataclass(frozen=True, slots=True)
class Ending:
    """How a run has ended. A run that gets more results loses its ending, and later gets another."""

    # A run that has been accepted is healthy. Webhooks get these words, so none may ever change.
    verdict: Literal["healthy", "unhealthy", "trial", "lost"]
    # How many commits the run had by then.
    commits: int = 0
    # What has gone wrong, apart from the warnings of its health.
    problem: str | None = None
    # Why it must not take the place of what an output holds.
    why_it_replaces_nothing: str | None = None


@dataclass(frozen=True, slots=True)
class StoredRun:
    crawl: str
    number: int
    id: str
    # Seconds since the epoch.
    started_at: float
    complete: bool
    # None unless it is the published run, or was that before a later one.
    publication: Publication | None = None
    # Its --content, where that is known.
    content: str | None = None
    # None if it has not been finished, or was finished under store format 2 or earlier.
    ending: Ending | None = None
    # If a schedule has started it, the time for which it was due.
    due_at: float | None = None


class Referrer(NamedTuple):
    url: str
    # The link as it is written on that page. Only an audit knows it.
    href: str | None


@dataclass(frozen=True)
class Written:
    """One output that is complete, and how many items, pages, responses or files it holds."""

    target: str
    count: int
    noun: str
    # For a mirror: how many of its files are new or changed, and the file of the first seed.
    changed: int | None = None
    start: Path | None = None
