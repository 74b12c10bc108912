"""The browser downloader. Pages share one Chromium, which is replaced when it is old or has crashed.

A page on which the spider's own code acts has a Chromium to itself, so that the code can harm no other page.
"""

import asyncio
import ctypes
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from crawler.browser import forms
from crawler.browser.asset_cache import AssetCache
from crawler.browser.broken_urls import BrokenUrls
from crawler.browser.chromium import START_SECONDS, STOP_SECONDS, Chromium, find_chromium
from crawler.browser.subrequests import SubrequestRules, Subrequests
from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.http.failures import status_error
from crawler.http.media import is_html, is_xml
from crawler.model.decoding import decode
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.rendering import NO_ACTIONS
from crawler.model.urls import host_of
from crawler.options import Options
from crawler.parsing.html import xhtml
from crawler.reasons import Reason

if TYPE_CHECKING:
    from crawler.browser.tab import Tab

# Chromium's memory keeps growing, so each one serves only this many pages.
PAGES_PER_CHROMIUM = 200
# How long past a page's own time limit Chromium may take before it counts as frozen.
GRACE_SECONDS = 10.0


class Browser:
    """Renders for any number of OS threads at once, but not under gevent. Chromium starts on first use.

    Playwright must stay in one thread, so it has one of its own, with an event loop that runs all pages.
    """

    def __init__(self, pages_per_chromium: int = PAGES_PER_CHROMIUM) -> None:
        self._pages_per_chromium = pages_per_chromium
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._closed = False
        self._caches: WeakKeyDictionary[HttpDownloader, tuple[AssetCache, BrokenUrls]] = WeakKeyDictionary()
        # The browsers that `exclusive` has made, and those of them that are not in use.
        self._exclusive: set[Browser] = set()
        self._spare: list[Browser] = []
        # Only the event loop's thread uses the attributes below.
        self._starting = asyncio.Lock()
        self._current: Chromium | None = None
        self._started: set[Chromium] = set()

    def downloader(self, http: HttpDownloader, options: Options, rules: SubrequestRules) -> Downloader:
        """A downloader that renders pages here. It fetches them, and all that they load, through `http`."""
        with self._lock:
            cache, broken_urls = self._caches.setdefault(http, (AssetCache(), BrokenUrls()))
        return _BrowserDownloader(self, options, Subrequests(http, rules, cache, broken_urls))

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            for browser in list(self._exclusive):
                if browser in self._spare:
                    browser.close()
                else:
                    browser.abandon()
            self._end_thread()

    @contextmanager
    def exclusive(self) -> Iterator["Browser"]:
        """Lend a browser that renders no other page meanwhile."""
        with self._lock:
            browser = (
                self
                if self._closed
                else self._spare.pop()
                if self._spare
                else Browser(self._pages_per_chromium)
            )
            self._exclusive.add(browser)
        try:
            yield browser
        finally:
            with self._lock:
                if browser._closed:
                    self._exclusive.discard(browser)
                else:
                    self._spare.append(browser)

    def abandon(self) -> None:
        """Close a browser whose thread may be stuck in the spider's code, without waiting for that."""
        self._closed = True
        for chromium in list(self._started):
            chromium.kill()
        threading.Thread(target=self._end_thread, daemon=True).start()

    def interrupt(self) -> None:
        """Raise an error in the stuck code, which would otherwise take a share of the CPU for good."""
        thread, error = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(InterruptedError)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)

    def _end_thread(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop_all(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, work: Coroutine[Any, Any, Response], timeout: float | None = None) -> Response:
        """Run a coroutine on the browser's event loop, and wait for its result. Raises TimeoutError."""
        with self._lock:
            if self._closed:
                work.close()
                raise PageError(Reason.BROWSER_CRASHED, "the browser has been closed", retryable=True)
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        return future.result(timeout)

    @asynccontextmanager
    async def chromium(self) -> AsyncIterator[Chromium]:
        """Lend the current Chromium for one page, and retire it if the page finds it broken."""
        async with self._starting:
            if self._current and not self._current.alive:
                await self._retire(self._current)
            if self._current is None:
                path = await asyncio.to_thread(find_chromium)
                self._current = await asyncio.wait_for(Chromium.start(path), START_SECONDS)
                self._started.add(self._current)
            chromium = self._current
            chromium.pages_started += 1
            chromium.pages_open += 1
            if chromium.pages_started >= self._pages_per_chromium:
                self._current = None
        is_healthy = False
        try:
            yield chromium
            is_healthy = True
        except PageError as error:
            is_healthy = error.reason != Reason.BROWSER_CRASHED
            raise
        finally:
            chromium.pages_open -= 1
            if not is_healthy or chromium is not self._current:
                await self._retire(chromium)

    async def _retire(self, chromium: Chromium) -> None:
        """Give it no more pages, and end it once those that it has are done."""
        if chromium is self._current:
            self._current = None
        if chromium.pages_open == 0 and chromium in self._started:
            await chromium.stop()
            self._started.discard(chromium)

    async def _stop_all(self) -> None:
        async with self._starting:
            await asyncio.gather(*(chromium.stop() for chromium in self._started))
            self._started.clear()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
        if others:
            await asyncio.wait(others, timeout=STOP_SECONDS * 2)


@dataclass(frozen=True)
class _BrowserDownloader:
    browser: Browser
    options: Options
    subrequests: Subrequests

    def fetch(self, request: HttpRequest) -> Response:
        """The page's DOM as UTF-8 HTML. A redirect, an error or anything but HTML is returned as it came."""
        if request.is_login and request.source and request.source.is_form:
            return self._fetch_login_form(request)
        if request.wants and not request.wants("text/html"):
            return self._fetch_unwanted(request)
        return self._rendered(request, self._document(request))

    def _document(self, request: HttpRequest) -> Response:
        return self.subrequests.fetch_document(request, self.options.timeout)

    def _fetch_login_form(self, request: HttpRequest) -> Response:
        """A login is retried as a whole, which would have the page's script post this form again."""
        try:
            response = self._rendered(request, self._document(request))
            if (error := status_error(response)).retryable:
                raise error
        except PageError as error:
            raise (
                forms.without_retry(error, request) if forms.may_have_been_processed(error) else error
            ) from None
        return response

    def _fetch_unwanted(self, request: HttpRequest) -> Response:
        """A page outside the crawl is rendered only for a form that leads back, as in single sign-on."""
        wants = request.wants
        assert wants
        document = self._document(replace(request, wants=lambda kind: is_html(kind) or wants(kind)))
        if not (200 <= document.status < 300 and is_html(document.media_type)):
            return document
        target = forms.relay_target(document)
        if target and host_of(target) != host_of(request.url) and self.subrequests.rules.leads_back(target):
            return self._rendered(replace(request, actions=NO_ACTIONS), document)
        return replace(document, body=b"", downloaded=False)

    def _rendered(self, request: HttpRequest, document: Response) -> Response:
        if not (200 <= document.status < 300 and document.body and _is_page(document)):
            return document
        # Playwright is an optional extra, and slow to import.
        from crawler.browser.tab import Tab

        tab = Tab(request, document, self.options, self.subrequests)
        try:
            if request.actions.act:
                return self._render_alone(request, tab)
            return self.browser.run(self._render(self.browser, request, tab))
        except PageError as error:
            # The site did answer, whatever went wrong in the browser afterwards.
            error.status = document.status
            if tab.has_sent_form and not request.is_login:
                raise forms.without_retry(error, request) from None
            raise

    def _render_alone(self, request: HttpRequest, tab: "Tab") -> Response:
        from crawler.browser.tab import action_timed_out

        with self.browser.exclusive() as browser:
            try:
                return browser.run(
                    self._render(browser, request, tab), self._time_limit(request) + GRACE_SECONDS
                )
            except TimeoutError:
                # The event loop would have kept to the time limit, had the spider's code let it run.
                browser.interrupt()
                browser.abandon()
                raise action_timed_out(self.options) from None

    def _time_limit(self, request: HttpRequest) -> float:
        for_actions = 0 if request.actions == NO_ACTIONS else self.options.action_timeout + GRACE_SECONDS
        # Loading may be extended for the host's rate, and again to go on without a request that hangs.
        for_loading = 1.5 * self.options.timeout + self.options.action_timeout
        return for_loading + for_actions + GRACE_SECONDS

    async def _render(self, browser: Browser, request: HttpRequest, tab: "Tab") -> Response:
        from playwright.async_api import Error

        from crawler.browser.tab import crashed

        try:
            async with browser.chromium() as chromium, asyncio.timeout(self._time_limit(request)):
                # Each page gets its own context, so that it starts with only what the crawl gives it.
                context = await chromium.browser.new_context(
                    user_agent=self.options.agent,
                    service_workers="block",
                    accept_downloads=False,
                    storage_state=_storage_state(request),
                )
                try:
                    return await tab.run(context)
                finally:
                    await asyncio.wait_for(context.close(), STOP_SECONDS)
        except TimeoutError:
            raise crashed("Chromium stopped answering") from None
        except asyncio.CancelledError:
            raise crashed("the browser has been closed") from None
        except Exception as error:
            # Playwright reports the death of its driver with a bare Exception.
            if not isinstance(error, Error) and type(error) is not Exception:
                raise
            raise crashed(str(error).partition("\n")[0]) from None


def _storage_state(request: HttpRequest) -> Any:
    """The request's local storage in Playwright's form. A login's wins over that of the --cookies file."""
    given = {**(request.local_storage or {}), **(request.session.local_storage if request.session else {})}
    origins = [
        {"origin": origin, "localStorage": [{"name": name, "value": value} for name, value in values.items()]}
        for origin, values in given.items()
    ]
    return {"cookies": [], "origins": origins} if origins else None


def _is_page(document: Response) -> bool:
    if is_html(kind := document.media_type):
        return True
    return is_xml(kind) and xhtml.is_xhtml(
        kind, decode(document.body, document.headers.get("content-type"))[0]
    )
