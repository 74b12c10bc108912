"""Which links a Firecrawl crawl follows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crawler.model.patterns import url_pattern
from crawler.model.urls import path_of, site_of

_PAGE_FILE = re.compile(r"[^/]*\.(?:[sx]?html?|php|aspx?|jsp|xml(?:\.gz)?)$", re.IGNORECASE)


def folder_of(url: str) -> str:
    """The path that a crawl from this URL stays below. It is "/docs/" for "/docs" and "/docs/index.html"."""
    return _PAGE_FILE.sub("", _path(url)).rstrip("/") + "/"


def _path(url: str) -> str:
    return path_of(url).partition("?")[0]


@dataclass(frozen=True)
class Scope:
    seed: str
    # Regular expressions, which are sought in the path unless `matches_whole_url` is set.
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    matches_whole_url: bool = False
    is_entire_site: bool = False
    has_subdomains: bool = False
    # False if only sitemaps lead to further pages.
    follows_links: bool = True

    def check(self) -> None:
        for text in (*self.include, *self.exclude):
            url_pattern(text, is_untrusted=True)

    def allows(self, url: str, moved_seed: str | None = None) -> bool:
        """`moved_seed` is where the seed has redirected to. The crawl's options decide about other sites."""
        if self.excludes(url) or (self.include and not self._matches(self.include, url)):
            return False
        seeds = [one for one in (self.seed, moved_seed) if one and site_of(one) == site_of(url)]
        is_below = any(f"{_path(url)}/".startswith(folder_of(one)) for one in seeds)
        return is_below or self.is_entire_site or not seeds

    def excludes(self, url: str) -> bool:
        return self._matches(self.exclude, url)

    def is_own(self, url: str, moved_seed: str | None) -> bool:
        """The links of a page on any other site are not followed."""
        site, own_sites = site_of(url), [site_of(one) for one in (self.seed, moved_seed) if one]
        return site in own_sites or (
            self.has_subdomains and site.endswith(tuple(f".{one}" for one in own_sites))
        )

    def has_moved_to(self, url: str) -> bool:
        """Whether a seed that ended on this URL has left its own folder."""
        return site_of(url) != site_of(self.seed) or not folder_of(url).startswith(folder_of(self.seed))

    def _matches(self, patterns: Sequence[str], url: str) -> bool:
        subject = url if self.matches_whole_url else _path(url)
        return any(url_pattern(text, is_untrusted=True).search(subject) for text in patterns)
