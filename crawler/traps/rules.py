"""When a request is part of a trap.

A request may be new in several ways: by its path, or by the value of a parameter. If it is new in neither, it
is a new combination. Each way is a pattern, which counts how many of its pages in a row were repetitive. A
request is skipped only if all of its patterns have reached their limits, so a new article is still fetched
when its URL also has a session id.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from crawler.traps.urls import UrlParts

# How many repetitive pages in a row make a trap. A calendar may have long gaps, so dates get the most.
PATH_OR_DATE_LIMIT = 150
PARAMETER_LIMIT = 100
COMBINATION_LIMIT = 50
OTHER_FORMAT_LIMIT = 15
# Once a parameter has been this repetitive over a whole site, each further path gets only a few tries.
SITE_LIMIT = 150
TRIES_AFTER_SITE_LIMIT = 2

# The priorities of doubtful links, which go to the back of the queue. They add up.
FROM_REPETITIVE_PAGE = -1
COMBINES_PARAMETERS = -2
# The priority of a request that the user has asked for again, which is never skipped.
RETRIED_BY_USER = 1


@dataclass(frozen=True, slots=True)
class Pattern:
    name: str
    limit: int
    # The same pattern over all of the site's paths, if it is counted there too.
    site_wide: str | None = None
    # The page that linked to the request has this pattern too. Otherwise, the request is skipped only if that
    # page was repetitive.
    feeds_itself: bool = False
    is_combination: bool = False

    @property
    def counters(self) -> list[str]:
        return [self.name, self.site_wide] if self.site_wide else [self.name]

    def has_reached_limit(self, repetitions: Mapping[str, int]) -> bool:
        is_site_repetitive = self.site_wide is not None and repetitions[self.site_wide] >= SITE_LIMIT
        return repetitions[self.name] >= (TRIES_AFTER_SITE_LIMIT if is_site_repetitive else self.limit)


@dataclass(frozen=True)
class WatchedUrl:
    # By the text that stands for each part of the URL, the pattern that it has if that part is new.
    by_part: dict[str, Pattern]
    # Its pattern if no part is new.
    otherwise: Pattern

    @classmethod
    def of(cls, url: UrlParts, referrer: UrlParts) -> "WatchedUrl":
        shape = url.shape
        if url.has_date_in_query:
            return cls({}, Pattern(url.pattern, PATH_OR_DATE_LIMIT))
        if _is_other_format(url, referrer):
            feeds_itself = len(referrer.pairs) > 1
            return cls({}, Pattern(f"{shape}?*", OTHER_FORMAT_LIMIT, None, feeds_itself, is_combination=True))
        # A list's own "?page=7" must not count as known because a filtered list has had "page=7".
        others = "&*" * min(len(url.pairs) - 1, 2)
        referrer_names = {name for name, _ in referrer.pairs}
        is_paging = url.is_next_page_of(referrer)
        by_part = {f"path {url.site}{url.path}": Pattern(shape, PATH_OR_DATE_LIMIT)}
        for name, value in url.pairs:
            by_part[f"value {shape}?{name}={value}{others}"] = Pattern(
                f"{shape}?{name}=*{others}",
                PARAMETER_LIMIT,
                site_wide=None if is_paging else f"{url.site}/**?{name}=*",
                feeds_itself=name in referrer_names and not is_paging,
            )
        if is_paging or not url.pairs:
            return cls(
                by_part, Pattern(f"{shape}?(next page){others}" if url.pairs else shape, PARAMETER_LIMIT)
            )
        combinations = Pattern(
            f"{shape}?*", COMBINATION_LIMIT, f"{url.site}/**?*", bool(referrer.pairs), is_combination=True
        )
        return cls(by_part, combinations)

    @property
    def counters(self) -> list[str]:
        return [name for pattern in (*self.by_part.values(), self.otherwise) for name in pattern.counters]

    def patterns(self, seen_parts: Container[str]) -> list[Pattern]:
        return [pattern for part, pattern in self.by_part.items() if part not in seen_parts] or [
            self.otherwise
        ]


def _is_other_format(url: UrlParts, referrer: UrlParts) -> bool:
    """Whether it is the referrer with an extension, as "/rows.csv?colour=red" is for "/rows?colour=red"."""
    names = {name for name, _ in url.pairs}
    return url.path.rpartition(".")[0] == referrer.path and any(name in names for name, _ in referrer.pairs)


def is_trap(patterns: list[Pattern], repetitions: Mapping[str, int], is_from_repetitive_page: bool) -> bool:
    return all(
        pattern.has_reached_limit(repetitions) and (is_from_repetitive_page or pattern.feeds_itself)
        for pattern in patterns
    )


def patterns_to_reset(patterns: list[Pattern], repetitions: Mapping[str, int]) -> list[Pattern]:
    """The patterns whose counts a page with new content resets. A new article resets no session id's."""
    if patterns[0].limit == PATH_OR_DATE_LIMIT:
        return patterns[:1]
    counts = [max(repetitions[name] for name in pattern.counters) for pattern in patterns]
    return [pattern for pattern, count in zip(patterns, counts, strict=True) if count == min(counts)]


def link_priority(link: UrlParts, page: UrlParts, is_repetitive: bool) -> int:
    """Plain paging goes before the filters, so that those have nothing new left to show."""
    is_in_sequence = link.is_next_page_of(page) or link.has_date_in_query
    combines = len(link.pairs) > 1 and link.path == page.path and not is_in_sequence
    return FROM_REPETITIVE_PAGE * is_repetitive + COMBINES_PARAMETERS * combines


def is_from_repetitive_page(priority: int) -> bool:
    return priority in (FROM_REPETITIVE_PAGE, FROM_REPETITIVE_PAGE + COMBINES_PARAMETERS)
