"""When a request is skipped as part of a trap.

A page is empty if it holds nothing that is new to the run. A link from an empty page is doubtful, and only
such a link is skipped. The limits add up so that an endless site costs less than 1,500 requests.
"""

from dataclasses import dataclass
from enum import Enum

from crawler.features.traps.links import PageLinks
from crawler.features.traps.url_dates import Unit
from crawler.features.traps.urls import UrlParts
from crawler.model.queued_request import QueuedRequest

# Nothing on a site is skipped before its doubtful links have led to this many empty pages.
SITE_ALLOWANCE = 700
# Further filters of a filtered list get less, since its first ones have been fetched in full.
SITE_ALLOWANCE_FOR_VIEWS = 400
# A chain may be empty for this many pages, which is more than a year of days.
LONGEST_GAP = 380
# A calendar is followed this many days from its nearest page with new content.
CALENDAR_GAPS: dict[Unit, int] = {"day": LONGEST_GAP, "week": 550, "month": 5 * 366, "year": 20 * 366}
# After the site's allowance, a pattern may still have this many empty pages since its last new one.
PATTERN_ALLOWANCE = 150
# A site may have filters on each of a thousand paths. Once this many links that are no chain's have led to
# empty pages, a pattern that has never had anything behind such a link gets only a few tries.
MANY_EMPTY_BRANCHES = 900
FEW_TRIES = 10
# A chain that has had this many real pages is allowed its whole gap, whatever its like have shown.
ESTABLISHED_CHAIN = 50
# This many pages in a row must be copies before a session id is taken to make no difference.
SESSION_COPIES = 30
# A page may be made of known pieces, as a lottery draw is. The first with just those pieces makes up for this
# many empty pages, and the next few do not count as empty.
CREDIT_FOR_NEW_COMBINATION = 30
UNCOUNTED_REPEATS = 10
# `retry` allows each pattern this many more empty pages.
RETRY_ALLOWANCE = 10_000
# A user's own spider gets a warning after this many empty pages in a row.
WARNING_AFTER = 100

# Noise makes an empty page look new, and then all of its links are fetched. So second fetches are spaced by
# the links that have been trusted since the last one. The interval doubles each time.
FIRST_INTERVAL = 200
LONGEST_INTERVAL = 1600
# Two fetches may show the same advert by chance, so after noise has been found, the next comes soon.
INTERVAL_AFTER_NOISE = 12
# A page counts as at least this many links.
FEWEST_TRUSTED_LINKS = 6

# A request's priority is how it remembers the page that linked to it. A run begun by an older release
# may have queued -1 to -3, so those stand for links that are not in doubt.
RETRIED_BY_USER = 1
_FILTER_ON_NEW_PAGE = -2


class Kind(Enum):
    """The kinds of doubtful link, in the order of their fetching. Each has its range of priorities."""

    # The next page, day or id of a series.
    CHAIN = 10
    BRANCH = 400_000
    # A link from a list that is already filtered or sorted.
    VIEW = 700_000


_MAX_GAP = 299_999


@dataclass(frozen=True, slots=True)
class Doubt:
    kind: Kind
    # How far it is from the last page with new content: in pages, or in days if it has a date.
    gap: int

    @classmethod
    def of(cls, queued: QueuedRequest) -> "Doubt | None":
        if not (priority := queued.extras.get("priority")):
            return None
        kind = next((kind for kind in reversed(Kind) if -priority >= kind.value), None)
        return cls(kind, -priority - kind.value) if kind else None

    @property
    def priority(self) -> int:
        return -self.kind.value - min(self.gap, _MAX_GAP)


def priorities_on_new_page(links: PageLinks) -> dict[str, int]:
    """Plain paging goes before the filters, so that those have nothing new left to show."""
    views = links.views if links.is_filtered_list else ()
    return {url: _FILTER_ON_NEW_PAGE for url, link in links.internal.items() if link in views}


def priorities_on_empty_page(links: PageLinks, doubt: Doubt | None) -> dict[str, int]:
    page, gap = links.page, doubt.gap if doubt else 0
    # A table of fares begins like a filtered list, with one choice. So it takes a second to be sure.
    # One parameter may hold several, as in "?f=red,small".
    filters = len(page.parts) - len(page.section) + sum("," in value for _, value in page.pairs)
    has_two_filters = filters > 1 or (doubt and doubt.kind is not Kind.CHAIN)
    is_view = links.is_filtered_list and has_two_filters
    # A pager may link to its next ten pages, and the tenth of those is ten pages further into the gap.
    shortest = min((abs(step.distance) for step in links.steps.values() if step.distance), default=1)

    def doubt_about(link: UrlParts) -> Doubt:
        step = links.steps.get(link)
        if page.date and link.date and link.date.day != page.date.day and link not in links.views:
            return Doubt(Kind.CHAIN, gap + abs((link.date.day - page.date.day).days))
        if step and not is_view:
            return Doubt(Kind.CHAIN, gap + max(1, abs(step.distance or 0) // shortest))
        return Doubt(Kind.VIEW if is_view else Kind.BRANCH, gap + 1)

    return {url: doubt_about(link).priority for url, link in links.internal.items()}


@dataclass(frozen=True, slots=True)
class History:
    """What the run knows that bears on one request."""

    # The empty pages that doubtful links have led to on its site, and those that were in no chain.
    empty_on_site: int
    empty_branches_on_site: int
    # Those in its pattern since the last new page, and the most that have come before one. That is 0 if no
    # doubtful link there has led to a new page.
    empty_in_pattern: int
    longest_crossed_gap: int
    # A page with new content has linked to it too.
    is_linked_from_new_page: bool
    # For a dated URL: whether new content was found within the calendar's gap of that date.
    is_near_new_content: bool
    # Its series is the one that goes on for its pattern, or has had new content after a gap.
    series_may_go_on: bool
    # The same URL was fetched with another session id, and how many such pages in a row were empty.
    is_session_copy: bool
    empty_session_copies: int


def is_needless_copy(history: History) -> bool:
    return history.is_session_copy and history.empty_session_copies >= SESSION_COPIES


def session_pattern(url: UrlParts) -> str:
    return f"{url.site}/** with a session id"


def is_trap(url: UrlParts, doubt: Doubt, depth: int, history: History) -> bool:
    site_allowance = SITE_ALLOWANCE_FOR_VIEWS if doubt.kind is Kind.VIEW else SITE_ALLOWANCE
    if history.is_linked_from_new_page or history.empty_on_site < site_allowance:
        return False
    if history.empty_in_pattern < _allowance(url, doubt, history):
        return False
    return not (doubt.kind is Kind.CHAIN and _may_cross_gap(url, doubt.gap, depth, history))


def _allowance(url: UrlParts, doubt: Doubt, history: History) -> int:
    if history.longest_crossed_gap >= PATTERN_ALLOWANCE and doubt.kind is Kind.CHAIN:
        return LONGEST_GAP
    if history.longest_crossed_gap:
        is_sparse = doubt.kind is not Kind.VIEW and (not url.date or url.date.unit == "day")
        return LONGEST_GAP if is_sparse else PATTERN_ALLOWANCE
    return FEW_TRIES if history.empty_branches_on_site >= MANY_EMPTY_BRANCHES else PATTERN_ALLOWANCE


def _may_cross_gap(url: UrlParts, gap: int, depth: int, history: History) -> bool:
    """Fifty tags may each have an endless pager, so one series of a pattern crosses its gap for all of them.

    If it finds new content or comes to an end, the others are queued again.
    """
    if url.date:
        return history.is_near_new_content and history.series_may_go_on
    real_pages = depth - gap
    is_worth_it = history.series_may_go_on or real_pages >= min(gap, ESTABLISHED_CHAIN)
    return gap <= LONGEST_GAP and is_worth_it
