"""Examining a suspect page: whether to read it, whether to fetch it again, and what follows for its links."""

from collections.abc import Callable
from dataclasses import field

from crawler.features.traps import rules, tallies
from crawler.features.traps.effort import PatternEffort, SiteEffort
from crawler.features.traps.reading import Reading, read, read_twice
from crawler.features.traps.redis_store import Tally, TrapStore
from crawler.features.traps.suspects import may_be_in_trap
from crawler.features.traps.visit import Visit
from crawler.model.hot_path import quick_dataclass
from crawler.parsing.page import Page


@quick_dataclass
class Assessment:
    # None if there is nothing to count.
    tally: Tally | None
    # By URL, for the links that go to the back of the queue.
    priorities: dict[str, int] = field(default_factory=dict)


@quick_dataclass
class Examination:
    visit: Visit
    site: SiteEffort
    pattern: PatternEffort
    store: TrapStore
    fetch_again: Callable[[], Page | None]

    def assessment(self, page: Page, urls: list[str]) -> Assessment:
        visit = self.visit
        reading = read(page, urls, self.store) if visit.doubt or self.pattern.should_read() else None
        if not reading:
            return Assessment(tallies.of_new_page(visit, urls) if self.site.has_empty_pages else None)
        if self._needs_second_fetch(page, reading):
            first, reading = reading, read_twice(reading, page, self.fetch_again, self.store)
            # Noise that stands beside content needs a new rule on every page, which is no reason to hurry.
            if reading.noise != first.noise and not (reading.is_new and first.noise.rules):
                self.store.hasten_second_fetch(visit.url)
        links, self.site.session_names = reading.links, reading.noise.session_names
        # All links of an unread page are fetched, and a list's filters would multiply that way.
        if links.is_filtered_list or not reading.is_new:
            self.pattern.read_all_again()
        if reading.is_new:
            tally = tallies.of_new_page(visit, urls, is_in_calendar=bool(links.steps))
            return Assessment(tally, rules.priorities_on_new_page(links))
        return Assessment(
            tallies.of_known_page(visit, reading), rules.priorities_on_empty_page(links, visit.doubt)
        )

    def _needs_second_fetch(self, page: Page, reading: Reading) -> bool:
        if not reading.may_owe_to_noise:
            return False
        # New content in a gap prolongs its chain by a year, so on a site with noise it is always confirmed.
        if reading.is_new and self.visit.series and reading.noise.rules:
            return True
        # Noise matters only on a page whose links could prolong a trap.
        links = reading.links
        suspects = sum(
            link in links.steps or may_be_in_trap(url, page.url, 0) for url, link in links.internal.items()
        )
        if not suspects:
            return False
        trusted = max(suspects if reading.is_new else 0, rules.FEWEST_TRUSTED_LINKS)
        return self.store.take_second_fetch(self.visit.url, trusted * self.pattern.pages_per_reading)
