"""One request as trap detection sees it, and the names of the facts that a run remembers about it."""

from collections.abc import Collection

from crawler.features.traps.rules import CALENDAR_GAPS, Doubt, Kind
from crawler.features.traps.urls import UrlParts, is_token, parts_of, step_between
from crawler.model.hot_path import quick_dataclass
from crawler.model.queued_request import QueuedRequest

# Dates are remembered by period, and a calendar's gap is this many periods long.
_PERIODS_IN_GAP = 38


@quick_dataclass
class Visit:
    queued: QueuedRequest
    # The URL that was linked to, even if it has redirected, and that of the page with the link. Neither has
    # a session id.
    url: UrlParts
    referrer: UrlParts
    # None unless an empty page linked to it.
    doubt: Doubt | None
    # The page that it is, if its URL has a session id.
    session_page: str | None
    # For the next page of a chain: the parts of the URL that change along it.
    stepping_names: frozenset[str]

    @classmethod
    def of(cls, queued: QueuedRequest, doubt: Doubt | None, session_names: Collection[str]) -> "Visit":
        written = parts_of(queued.chain[0] if queued.chain else queued.url)
        url = written.without(session_names)
        referrer = parts_of(queued.referrer or queued.url).without(session_names)
        names: frozenset[str] = frozenset()
        if doubt and doubt.kind is Kind.CHAIN:
            step = step_between(referrer, url)
            names = _date_names(url) or (step.names if step else names)
        has_session_id = url is not written and not queued.chain
        return cls(queued, url, referrer, doubt, f"fetched {url.text()}" if has_session_id else None, names)

    @property
    def series(self) -> str | None:
        """The chain that it continues. As a fact, it says that the chain has had new content after a gap."""
        return f"series {self.url.text(self.stepping_names)}" if self.stepping_names else None

    def dates_nearby(self) -> list[str]:
        """The facts of which one is known if its pattern has had new content near its date."""
        offsets = range(-_PERIODS_IN_GAP, _PERIODS_IN_GAP + 1) if self.url.date else ()
        return [date_fact(self.url, offset) for offset in offsets]


def date_fact(url: UrlParts, periods_later: int = 0) -> str:
    """The fact that the URL's pattern has had new content in the period of its date."""
    assert url.date
    period = url.date.day.toordinal() * _PERIODS_IN_GAP // CALENDAR_GAPS[url.date.unit]
    return f"date {url.pattern} {period + periods_later}"


def _date_names(url: UrlParts) -> frozenset[str]:
    """The parts that change along a calendar: the date, and any signature that goes with it."""
    return (
        url.date.names | {name for name, value in url.parts if is_token(value)} if url.date else frozenset()
    )
