"""Choosing a spec's fields by pointing at a page."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tomlkit
from cachetools import TTLCache

from crawler.errors import CrawleryError, Forbidden, UsageError, about_field
from crawler.frontier.protocol import Frontier
from crawler.http.downloader import HttpDownloader
from crawler.model.download import HttpRequest, Response
from crawler.model.rendering import Box
from crawler.model.request import Request
from crawler.model.urls import origin_of, with_http
from crawler.options import MB, Options
from crawler.parsing.page import Page, rendering_of
from crawler.reasons import Reason
from crawler.service.callers.allowed_options import checked_options, complete_options
from crawler.service.callers.backend import Backend, has_browser
from crawler.service.callers.defining import CrawlRequest
from crawler.service.callers.given_spiders import given_spec
from crawler.service.callers.keys import Caller
from crawler.service.callers.seed_urls import checked_seed
from crawler.service.callers.single_pages import check_examples
from crawler.service.commands.learn import LearnedSpec, learn_list_with, learn_with
from crawler.service.console.spec_merging import merged, page_type_for
from crawler.service.scraping.polite_loader import FetchLimits, PoliteLoader
from crawler.service.single_page import PageFailed
from crawler.spiders.spec.page_types import SpecSpider

# Each click learns anew, and must not fetch the same pages again.
_KEPT_SECONDS, _KEPT_BYTES = 900, 100 * MB
_SECONDS, _REFUSAL_SECONDS = 90, 300
# These say what a crawl does with a page, and not how it gets one.
_UNUSED_OPTIONS = ("content", "content_css", "chunks", "documents", "extract", "audit", "assets", "archive")


@dataclass(frozen=True)
class ShownPage:
    # A PNG.
    screenshot: bytes
    boxes: Sequence[Box]

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height in pixels, which a PNG has in its header."""
        return int.from_bytes(self.screenshot[16:20]), int.from_bytes(self.screenshot[20:24])


@dataclass(frozen=True)
class Picking:
    crawl: CrawlRequest
    # Values are picked on the crawl's first page, or else on this one, which that links to.
    entry_url: str | None
    # Pages are fetched once for each visit, which lasts until the user asks to see the page again.
    visit: str

    @property
    def urls(self) -> list[str]:
        return [*self.crawl.urls[:1], *filter(None, [self.entry_url])]


@dataclass(frozen=True)
class Picked:
    learned: LearnedSpec
    # The fields of the earlier spec, if any, that were picked anew.
    replaced_fields: Sequence[str] = ()
    # What was picked does not fit into the earlier spec, so saving it would drop that one.
    would_replace_spec: bool = False


class Picker:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.lock = backend, threading.Lock()
        self.pages: TTLCache[Hashable, Page] = TTLCache(_KEPT_BYTES, _KEPT_SECONDS, getsizeof=_size_of)
        # A refused login is remembered, since a wrong password with each click might lock the account.
        self.refused_logins: TTLCache[Hashable, PageFailed] = TTLCache(1000, _REFUSAL_SECONDS)

    def show(self, caller: Caller, picking: Picking) -> ShownPage | None:
        """None without a browser."""
        loader = self._loader(caller, picking, {"render": True, "screenshot": True})
        if not has_browser():
            return None
        rendering = rendering_of(page := loader.load(picking.urls[-1]))
        if page.status >= 400 or not rendering.screenshot:
            raise CrawleryError(
                f"{page.url} is not a web page to pick from: status {page.status}, {page.media_type}"
            )
        return ShownPage(rendering.screenshot, rendering.boxes)

    def learn(
        self,
        caller: Caller,
        picking: Picking,
        examples: Mapping[str, list[str]],
        *,
        is_list: bool,
        earlier_spec: str,
    ) -> Picked:
        """With `is_list`, the examples are taken for one entry of a list, if the first page has one."""
        check_examples(examples)
        if earlier_spec.strip() and not examples:
            raise UsageError("click or type a value, to add it to the spec")
        earlier = given_spec(self.backend, caller, earlier_spec) if earlier_spec.strip() else None
        assert earlier is None or isinstance(earlier, SpecSpider)
        page_type = page_type_for(earlier, is_entry=bool(picking.entry_url)) if earlier else None
        if earlier and page_type:
            is_list = bool(earlier.page_types[page_type].rows)

        def learn_with_options(options: dict[str, Any]) -> Picked:
            loader, urls = self._loader(caller, picking, options), picking.urls
            is_first_list = is_list and not picking.entry_url
            listed = learn_list_with(loader, urls[0], {**examples}, options) if is_first_list else None
            learned = _without_start(listed or learn_with(loader, urls, {**examples}, options))
            if not earlier:
                return Picked(learned)
            if not (page_type and (added := merged(earlier, page_type, learned, loader, urls[-1]))):
                return Picked(learned, would_replace_spec=True)
            return Picked(
                added, replaced_fields=[*examples.keys() & earlier.page_types[page_type].fields.keys()]
            )

        try:
            return learn_with_options({})
        except CrawleryError as error:
            if isinstance(error, PageFailed | UsageError | Forbidden) or not has_browser():
                raise
        # The user has seen the page as a browser shows it, so a script may have added the values.
        return learn_with_options({"render": True})

    def _loader(self, caller: Caller, picking: Picking, own_options: dict[str, Any]) -> "_Loader":
        caller.require_writing()
        with about_field("urls"):
            if not picking.crawl.urls:
                raise UsageError("enter the address of the page that has the values")
            first, *_ = (checked_seed(self.backend, url) for url in picking.urls)
        checked = checked_options(self.backend, caller, picking.crawl.options, "options")
        options = complete_options(self.backend, caller, checked, {}) | own_options
        options = {name: value for name, value in options.items() if name not in _UNUSED_OPTIONS}
        return _Loader(self, caller, picking.visit, first, options)


def _size_of(page: Page) -> int:
    return len(page.body) + len(rendering_of(page).screenshot or b"") + 10_000


def _without_start(learned: LearnedSpec) -> LearnedSpec:
    """The form has a field of its own for the URLs."""
    spec = tomlkit.parse(learned.text)
    spec.pop("start", None)
    return replace(learned, text=tomlkit.dumps(spec).lstrip())


class _Loader(PoliteLoader):
    def __init__(
        self, picker: Picker, caller: Caller, visit: str, first: Request, options: dict[str, Any]
    ) -> None:
        super().__init__(picker.backend.scraper, None, options, FetchLimits(_SECONDS))
        self._picker, self._caller, self._visit, self._first = picker, caller, visit, first

    def _fetch(self, seed: Request) -> Page:
        options, picker = self.options, self._picker
        # Each page here is a seed of its own, and a seed gets the crawl's secrets.
        is_same_site = origin_of(seed.url) in (origin_of(self._first.url), *self._origins_of_first())
        if (options.header or options.auth or options.login) and not is_same_site:
            raise UsageError(f"{origin_of(seed.url)} is another site than the one that the login is for")
        if is_same_site and not seed.credentials:
            seed = Request.from_fields(**vars(seed) | {"credentials": self._first.credentials})
        login = self._caller.id, options.login, options.login_url
        key = self._caller.id, self._visit, repr(options), seed.url, seed.render, seed.credentials
        with picker.lock:
            page, refusal = picker.pages.get(key), picker.refused_logins.get(login)
        if refusal:
            raise refusal
        if not page:
            page = self._fetch_noting_refusal(seed, login)
            if page.status < 400 and _size_of(page) < _KEPT_BYTES:
                with picker.lock:
                    picker.pages[key] = page.unread_copy()
        return page.unread_copy()

    def _fetch_noting_refusal(self, seed: Request, login: Hashable) -> Page:
        try:
            return super()._fetch(seed)
        except PageFailed as error:
            if error.cause.reason == Reason.LOGIN_FAILED:
                error.field = "login"
                with self._picker.lock:
                    self._picker.refused_logins[login] = error
            raise

    def _origins_of_first(self) -> list[str]:
        return [origin_of(with_http(self._first.url))] if self._first.scheme_was_guessed else []

    def _answer(
        self, http: HttpDownloader, frontier: Frontier, options: Options, request: HttpRequest
    ) -> Response:
        if request.actions.screenshot:
            request = replace(request, actions=replace(request.actions, boxes=True))
        return super()._answer(http, frontier, options, request)
