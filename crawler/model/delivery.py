"""A delivery is the standing job of bringing a crawl's runs to one output, or its notices to one URL."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from typing import Any, Self


class Kind(StrEnum):
    """Users see these words, and they are stored, so none may ever change."""

    FILE = auto()
    MIRROR = auto()
    TABLE = auto()
    S3 = auto()
    WEBHOOK = auto()
    NOTICES = auto()
    # The webhook of a job of Firecrawl's protocol.
    FIRECRAWL = auto()


@dataclass(frozen=True)
class Destination:
    kind: str
    # As the user gave it, so it may hold a password, or name a variable that does.
    target: str = field(repr=False)
    # The same without any secret.
    shown: str
    # Whether it gets items as they are stored.
    is_live: bool = False
    # The name of the only machine that can write it, if others could open the result store too.
    host: str | None = None
    # What a webhook's events are signed with.
    secret: str | None = field(default=None, repr=False)
    # For notices: whether changes are told too, and the fields whose changes are not.
    tells_changes: bool = False
    ignored_fields: list[str] = field(default_factory=list)
    # Whether a caller of the server has set it, and whether it may then be at a private address.
    is_from_caller: bool = False
    allow_private: bool = False
    # Whatever else its kind of sender needs, which may hold secrets too.
    settings: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Cursor:
    """How far a delivery has come."""

    # The number of the run that it is at, the id of the last item that it has taken, and how many it has.
    run: int
    last_item: int = 0
    items: int = 0
    # How many of those items are in an event that the receiver has not confirmed yet.
    unconfirmed_items: int = 0
    # These name a run with its ending: the last that it has dealt with, and the one that the output equals.
    ended: str | None = None
    published: str | None = None
    # Whether a table has been given items of a run that was not published then.
    has_live_rows: bool = False
    # The target, the count and the noun of each `Written` for that ending, or why nothing was written.
    written: list[tuple[str, int, str]] = field(default_factory=list)
    why_left_alone: str | None = None
    # For notices: the troubles that have been told and are not over, and the last run that had a digest.
    told: dict[str, str] = field(default_factory=dict)
    digested_run: int = 0

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Failure:
    """Why a job keeps failing. Times are seconds since the epoch, on the result store's clock."""

    problem: str
    since: float
    count: int
    retry_at: float


@dataclass(frozen=True)
class Delivery:
    id: int
    crawl: str
    destination: Destination
    # The number of the first run that it is for.
    first_run: int
    cursor: Cursor
    # Whether an event waits for the receiver to confirm it.
    has_pending: bool
    # How often it has been told of new work, and how often that was when it last caught up.
    wakes: int
    handled_wakes: int
    failure: Failure | None
