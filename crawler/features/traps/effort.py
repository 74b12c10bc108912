"""What a worker keeps in memory so that it reads fewer pages, and asks Redis less."""

from dataclasses import dataclass

from cachetools import LRUCache

from crawler.model.hot_path import short_lock

# After this many pages in a row with new content, only some of a pattern's pages are read.
_NEW_PAGES_BEFORE_SAMPLING = 60
_SAMPLE_ONE_IN = 16
# See `SiteEffort.lead_of_rearranged`.
_LEAD_BEFORE_READING, _GREATEST_LEAD = 20, 200


@dataclass(slots=True)
class PatternEffort:
    # Pages that were not read count as new.
    new_in_a_row: int = 0

    @property
    def pages_per_reading(self) -> int:
        return 1 if self.new_in_a_row < _NEW_PAGES_BEFORE_SAMPLING else _SAMPLE_ONE_IN

    def should_read(self) -> bool:
        """Ask once for each page. If it is not read, it has been counted as new."""
        self.new_in_a_row += 1
        return self.new_in_a_row % self.pages_per_reading == 0

    def read_all_again(self) -> None:
        self.new_in_a_row = 0


@dataclass(slots=True)
class SiteEffort:
    # As they were when this worker last read one of the site's pages.
    session_names: frozenset[str] = frozenset()
    # Until a site has had an empty page, none of its requests can be skipped, and Redis need not be asked.
    has_empty_pages: bool = False
    # This goes up for each page whose path only rearranges its referrer's, and down for each ordinary page.
    lead_of_rearranged: int = 0

    def count_ordinary_page(self) -> None:
        self.lead_of_rearranged = max(self.lead_of_rearranged - 1, -_GREATEST_LEAD)

    def should_read_rearranged(self) -> bool:
        """Ask once for each such page. Most sites have a few, but a trap soon has little else."""
        self.lead_of_rearranged = min(self.lead_of_rearranged + 1, _GREATEST_LEAD)
        return self.lead_of_rearranged > _LEAD_BEFORE_READING


class Efforts:
    """One run's. Forgetting an entry only means that a few more pages are read."""

    def __init__(self) -> None:
        self._sites: LRUCache[str, SiteEffort] = LRUCache(5000)
        self._patterns: LRUCache[str, PatternEffort] = LRUCache(20_000)
        self._lock = short_lock()

    def for_site(self, site: str) -> SiteEffort:
        with self._lock:
            return self._sites.get(site) or self._sites.setdefault(site, SiteEffort())

    def for_pattern(self, pattern: str) -> PatternEffort:
        with self._lock:
            return self._patterns.get(pattern) or self._patterns.setdefault(pattern, PatternEffort())

    def has_empty_pages(self, site: str) -> bool:
        with self._lock:
            effort = self._sites.get(site)
        return effort is not None and effort.has_empty_pages
