"""How a page's links relate to its URL: some step through a series, and some filter or sort a list."""

import re
from collections.abc import Collection, Iterable

from crawler.features.traps.urls import Step, UrlParts, parts_of, step_between

_SORTING_NAME = re.compile(r"sort|order|^dir$", re.IGNORECASE)
# Such a link is never followed, and taking it apart would be slow.
LONGEST_URL = 20_000


class PageLinks:
    """A page's URL and its links within the site, all without the site's session ids."""

    def __init__(self, url: str, links: Iterable[str], session_names: Collection[str] = ()) -> None:
        self._session_names = session_names
        self.page = page = self.parts(url)
        self.internal = {
            link: parts
            for link in links
            if len(link) < LONGEST_URL and (parts := self.parts(link)).site == page.site
        }
        self.steps: dict[UrlParts, Step] = {}
        # The links that show the same list with other filters or in another order.
        self.views: set[UrlParts] = set()
        changed_names: set[str] = set()
        narrower, own_words = 0, page.words
        for link in set(self.internal.values()) - {page}:
            if step := step_between(page, link):
                self.steps[link] = step
                if not (step.is_paging or page.date):
                    changed_names |= step.names
            elif link.section == page.section and not (page.date and link.date and link.date != page.date):
                words = link.words
                narrower += words > own_words
                if link.segments == page.segments or (link.pattern == page.pattern and words & own_words):
                    self.views.add(link)
                    if len(link.segments) == len(page.segments):
                        changed_names |= {name for name, _ in set(link.parts) ^ set(page.parts)}
        changed_names -= page.paging_names
        sorts = any(map(_SORTING_NAME.search, changed_names))
        # Two names may be the ends of a journey, whose every pair is a page of its own.
        self.is_filtered_list = narrower > 1 or len(changed_names) > 2 or sorts

    def parts(self, url: str) -> UrlParts:
        return parts_of(url).without(self._session_names)

    def leads_on_from(self, previous: UrlParts) -> bool:
        """Whether the series goes on in the direction in which it came to this page."""
        arrival = step_between(previous, self.page)
        if arrival and arrival.distance:
            return any((step.distance or 0) * arrival.distance > 0 for step in self.steps.values())
        return any(link != previous for link in self.steps)
