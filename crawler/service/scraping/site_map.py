"""Listing a site's URLs quickly: from its sitemaps and its first page, or else by following links briefly."""

import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from crawler.errors import PageError
from crawler.http.failures import status_error
from crawler.model.download import Response
from crawler.model.request import Request
from crawler.model.spellings import normalized
from crawler.model.urls import origin_of, path_of, repeats_itself, resolve, site_of
from crawler.parsing.content import metadata
from crawler.parsing.page import Page
from crawler.parsing.sitemaps import read_sitemap
from crawler.service.scraping.polite_loader import PoliteLoader
from crawler.service.single_page import FetchFailed
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.site.spider import linked_urls
from crawler.wording import pluralize, truncate

MAX_URLS = 100_000
_LINK_SECONDS, _MAX_PAGES_READ, _MAX_SITEMAPS = 10, 200, 200
_FILE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|ico|css|js|zip|gz|bz2|xz|tar|exe|dmg|mp[34]|woff2?)$", re.I)


@dataclass(frozen=True)
class MapRequest:
    url: str
    limit: int
    # Only URLs whose address or title has one of these words are listed, the best matches first.
    search: str | None = None
    sitemap: Literal["include", "skip", "only"] = "include"
    includes_subdomains: bool = True
    ignores_queries: bool = True


@dataclass(frozen=True)
class SiteMap:
    # By URL, the page's title or the text of a link to it, if either is known.
    titles: dict[str, str | None]
    # Why the list may lack some of the site's pages.
    warning: str | None


def map_site(loader: PoliteLoader, request: MapRequest, folder_of: Callable[[str], str]) -> SiteMap:
    """Only URLs below `folder_of` the first page are listed."""
    first = loader.fetch(typed_seed(request.url))
    if first.status >= 400 and request.sitemap != "only":
        raise FetchFailed(first.url, status_error(_response_of(first)))
    mapper = _Mapper(loader, request, first.url, folder_of(first.url))
    if request.sitemap != "skip":
        mapper.read_sitemaps(first.url)
    if request.sitemap != "only":
        mapper.follow_links(first, goes_further=not mapper.titles)
    found = _ranked(mapper.titles, request.search) if request.search else list(mapper.titles)
    if len(found) > request.limit:
        mapper.gaps.append(f"it is cut to the limit of {request.limit:,}")
    warning = f"The list may be incomplete: {'; '.join(mapper.gaps[:3])}." if mapper.gaps else None
    return SiteMap({url: mapper.titles[url] for url in found[: request.limit]}, warning)


def _response_of(page: Page) -> Response:
    return Response(page.url, page.status, page.headers, b"", page.media_type)


class _Mapper:
    def __init__(self, loader: PoliteLoader, request: MapRequest, start: str, folder: str) -> None:
        self._loader, self._request, self._site, self._folder = loader, request, site_of(start), folder
        self._most = MAX_URLS if request.search else request.limit + 1
        self._spellings: dict[str, str] = {}
        self.titles: dict[str, str | None] = {}
        self.gaps: list[str] = []

    def read_sitemaps(self, start: str) -> None:
        origin, named = origin_of(start), []
        with suppress(PageError):
            named = [url for one in self._loader.robots_of(start).sitemaps if (url := resolve(one, origin))]
        guess = None if named else f"{origin}/sitemap.xml"
        sitemaps = named or [f"{origin}/sitemap.xml"]
        for count, url in enumerate(sitemaps):
            if len(self.titles) >= self._most:
                return None
            if count == _MAX_SITEMAPS or not self._loader.seconds_left:
                return self.gaps.append(
                    f"there was no time for {pluralize(len(sitemaps) - count, 'sitemap')}"
                )
            page, sitemap = self._fetch(url, render=False), None
            with suppress(PageError):
                sitemap = read_sitemap(page.body, page.url) if page else None
            if sitemap:
                known = set(sitemaps)
                sitemaps += [one for one in sitemap.sitemaps if one not in known]
                for listed in sitemap.pages:
                    self._add(listed, None)
            if sitemap.damage if sitemap else url != guess:
                self.gaps.append(f"the sitemap {url} could not be read whole")
        return None

    def follow_links(self, first: Page, *, goes_further: bool) -> None:
        self.titles = {self._spelled(first.url): None} | self.titles
        waiting, read = deque(self._read_links(first)), 1
        deadline = time.monotonic() + min(_LINK_SECONDS, self._loader.seconds_left)
        while goes_further and waiting and len(self.titles) < self._most:
            if time.monotonic() > deadline or read == _MAX_PAGES_READ:
                cause = f"the site has no sitemap, so only the links of {pluralize(read, 'page')} were read"
                return self.gaps.append(f"{cause}, and a crawl would find more")
            if page := self._fetch(waiting.popleft(), render=None):
                waiting += self._read_links(page)
                read += 1
        return None

    def _fetch(self, url: str, *, render: bool | None) -> Page | None:
        with suppress(FetchFailed):
            if (page := self._loader.fetch(Request(url).replace(render=render))).status < 300:
                return page
        return None

    def _read_links(self, page: Page) -> list[str]:
        """Returns the new URLs."""
        with suppress(PageError):
            if page.is_html:
                if (own := self._spelled(page.url)) in self.titles:
                    self.titles[own] = truncate(metadata.title(page.tree) or "", 200) or self.titles[own]
                texts = {link.url: link.text for link in reversed(page.links())}
                return [url for url in linked_urls(page) if self._add(url, texts.get(url))]
        return []

    def _spelled(self, url: str) -> str:
        """The first spelling that this page's URL was seen in."""
        url = url.partition("?")[0] if self._request.ignores_queries else url
        return self._spellings.setdefault(normalized(url), url)

    def _add(self, url: str, text: str | None) -> bool:
        site, path = site_of(url), path_of(url).partition("?")[0]
        if site == self._site:
            is_wanted = f"{path}/".startswith(self._folder)
        else:
            is_wanted = self._request.includes_subdomains and site.endswith(f".{self._site}")
        if not is_wanted or _FILE.search(path) or repeats_itself(url) or len(self.titles) >= self._most:
            return False
        is_new = (url := self._spelled(url)) not in self.titles
        self.titles[url] = self.titles.get(url) or truncate(text or "", 200) or None
        return is_new


def _ranked(titles: dict[str, str | None], search: str) -> list[str]:
    words = set(re.findall(r"\w+", search.lower()))
    scores = {
        url: sum(word in text for word in words)
        for url, title in titles.items()
        for text in [f"{unquote(url)} {title or ''}".lower()]
    }
    return sorted((url for url in titles if scores[url]), key=lambda url: -scores[url])
