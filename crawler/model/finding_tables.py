"""The tables that a feature adds to a run's report, and to the console's list of problems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from crawler.model.record import Referrer

MAX_ROWS, _MAX_LINKS_IN_CELL = 1000, 20


class NotedLink(NamedTuple):
    url: str
    note: str | None = None


@dataclass(frozen=True)
class Links:
    shown: list[NotedLink]
    # How many others there are.
    more: int

    @classmethod
    def to(cls, *urls: str) -> "Links":
        return cls(list(map(NotedLink, urls[:_MAX_LINKS_IN_CELL])), max(0, len(urls) - _MAX_LINKS_IN_CELL))

    @classmethod
    def to_referrers(cls, referrers: Sequence[Referrer]) -> "Links":
        # A link that is written in full would only repeat its target.
        shown = [
            NotedLink(url, None if not href or href.startswith(("http://", "https://")) else f"as {href}")
            for url, href in referrers[:_MAX_LINKS_IN_CELL]
        ]
        return cls(shown, len(referrers) - len(shown))


Row = Sequence[str | Links]


@dataclass(frozen=True)
class FindingTable:
    heading: str
    columns: Sequence[str]
    rows: list[Row]
    is_cut_short: bool
    note: str | None

    @classmethod
    def of(
        cls, heading: str, columns: Sequence[str], rows: Iterable[Row], note: str | None = None
    ) -> "FindingTable":
        first = list(islice(rows, MAX_ROWS + 1))
        return cls(heading, columns, first[:MAX_ROWS], len(first) > MAX_ROWS, note)
