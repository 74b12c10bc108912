"""A request as a node in the tree of a run's links, with just what `removals.py` needs to know of it."""

from enum import StrEnum, auto
from typing import NamedTuple

from crawler.model.record import Record
from crawler.model.request import hash64
from crawler.model.spellings import normalized
from crawler.model.urls import canonical
from crawler.reasons import Reason

GONE_STATUSES = (404, 410)
# A request that is skipped for one of these reasons was wanted, unlike one that the scope excludes.
PREVENTED = (Reason.ROBOTS, Reason.REVOKED, Reason.HOST_DROPPED)


class Result(StrEnum):
    """What a run has learned about a page. These words are stored, so none may ever change."""

    # It knows what the site has at this URL: a page, a redirect, or certainly nothing.
    READ = auto()
    # It has followed the page's links, but --require has refused its items.
    LINKS_READ = auto()
    CUT_SHORT = auto()
    FAILED = auto()
    PREVENTED = auto()
    # A reparse wanted it, and the archive lacks it.
    NOT_ARCHIVED = auto()
    LEFT_OUT = auto()


# With these results, a fault has kept the run from reading all of a page.
FAILURES = (Result.FAILED, Result.CUT_SHORT, Result.LINKS_READ)


class Node(NamedTuple):
    """URLs are hashed, because nodes are also written to exported folders, and a URL may hold a secret."""

    id: int
    parent: int | None
    # `address` is equal for all spellings of the page's URL. `spelling` keeps apart those that a run under
    # `Identity.V1` took for different pages.
    address: int
    spelling: int
    method: str
    parser: str
    # For a node that is kept from an earlier run, this is the result that it had there.
    result: str
    # The address that it redirects to. For a duplicate this is its own address, where another request has
    # the page.
    target: int | None
    # In how many runs in a row it has not been read.
    unread_runs: int
    # In how many runs in a row no link to it was found, while a page that could have one has failed.
    missing_runs: int

    @property
    def was_read(self) -> bool:
        return self.result in (Result.READ, Result.LINKS_READ, Result.CUT_SHORT)

    @property
    def was_tried(self) -> bool:
        return self.was_read or self.result == Result.FAILED


def address_of(url: str) -> int:
    return _hash(normalized(url))


def node_of(record: Record) -> Node:
    location = record.url if record.reason == Reason.DUPLICATE else record.location
    result = _result_of(record)
    return Node(
        record.id,
        record.parent,
        address_of(record.url),
        _hash(canonical(record.url)),
        record.method,
        record.parser,
        result.value,
        address_of(location) if location else None,
        unread_runs=int(result != Result.READ),
        missing_runs=0,
    )


def _result_of(record: Record) -> Result:
    if record.outcome == "done":
        return Result.CUT_SHORT if record.reason == Reason.CUT_SHORT else Result.READ
    if (
        record.status in GONE_STATUSES
        or record.reason == Reason.NO_HTTPS
        or (record.reason == Reason.NO_SITEMAP and record.status == 200)
    ):
        return Result.READ
    if record.outcome == "failed":
        return Result.LINKS_READ if record.reason == Reason.MISSING_FIELD else Result.FAILED
    if record.reason == Reason.NOT_ARCHIVED:
        return Result.NOT_ARCHIVED
    return Result.PREVENTED if record.reason in PREVENTED else Result.LEFT_OUT


def _hash(text: str) -> int:
    return hash64(text.encode(errors="replace"))
