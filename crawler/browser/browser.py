"""Pages as they stand once their JavaScript has run, in a Chromium that is shared, recycled and replaced."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from crawler.browser.chromium import START_SECONDS, STOP_SECONDS, Chromium, find_chromium
from crawler.browser.subrequests import AssetCache, Visit
from crawler.errors import PageError
from crawler.http.cookies import cookie_header, received_cookies
from crawler.http.downloader import HttpDownloader
from crawler.http.media import is_html
from crawler.model.cookie import Cookie
from crawler.model.messages import HttpRequest, Response
from crawler.options import Options
from crawler.reasons import Reason

if TYPE_CHECKING:
    from crawler.browser.tab import Job

__all__ = ["Browser", "Visit", "find_chromium"]

# Chromium's memory creeps up, so each one serves only this many pages.
PAGES_PER_CHROMIUM = 200
# How long past a page's own time limit Chromium may take before it is thought frozen.
GRACE_SECONDS = 10.0

T = TypeVar("T")


class Browser:
    """Renders for any number of plain threads at once; not for gevent. Chromium starts on first need.

    Playwright must stay in one thread, so it has one of its own, with an event loop that runs all pages.
    """

    def __init__(self, pages_per_chromium: int = PAGES_PER_CHROMIUM) -> None:
        self._pages_per_chromium = pages_per_chromium
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._closed = False
        self._caches: WeakKeyDictionary[HttpDownloader, AssetCache] = WeakKeyDictionary()
        # The rest belongs to the event loop.
        self._starting = asyncio.Lock()
        self._current: Chromium | None = None
        self._started: set[Chromium] = set()

    def render(
        self, fetch: HttpRequest, client: HttpDownloader, options: Options, visit: Visit
    ) -> tuple[Response, list[Cookie]]:
        """The page's DOM as UTF-8 HTML, and the cookies that the visit set or (expired) deleted.

        A redirect, an error or anything but HTML comes back as it is, without the browser.
        """
        if cookies := cookie_header(visit.cookies, fetch.url, time.time()):
            # A Cookie header of the caller's comes later, and so wins.
            fetch = replace(fetch, headers={"Cookie": cookies, **fetch.headers})
        document = client.fetch(fetch)
        visit.on_document(document)
        if not (200 <= document.status < 300 and is_html(document.media_type) and document.body):
            return document, received_cookies(document, time.time())

        from crawler.browser.tab import Job  # loads Playwright

        with self._lock:
            cache = self._caches.setdefault(client, AssetCache())
        return self._run(self._render(Job(document, client, options, visit, cache)))

    def close(self) -> None:
        with self._lock:
            running, self._running, self._closed = self._running, None, True
        if running:
            loop, thread = running
            asyncio.run_coroutine_threadsafe(self._stop_all(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            if self._closed:
                work.close()
                raise PageError(Reason.BROWSER_CRASHED, "the browser has been closed", retryable=True)
            if self._running is None:
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, daemon=True)
                self._running[1].start()
            future = asyncio.run_coroutine_threadsafe(work, self._running[0])
        return future.result()

    async def _render(self, job: "Job") -> tuple[Response, list[Cookie]]:
        from playwright.async_api import Error

        from crawler.browser.tab import Rendering, crashed

        try:
            async with self._chromium() as chromium, asyncio.timeout(job.options.timeout + GRACE_SECONDS):
                # A context to each page, so that nothing but the crawl's cookies carries over.
                context = await chromium.browser.new_context(
                    user_agent=job.options.agent, service_workers="block", accept_downloads=False
                )
                try:
                    return await Rendering(job).run(context)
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

    @asynccontextmanager
    async def _chromium(self) -> AsyncIterator[Chromium]:
        async with self._starting:
            if self._current and not self._current.alive:
                await self._retire(self._current)
            if self._current is None:
                path = await asyncio.to_thread(find_chromium)
                self._current = await asyncio.wait_for(Chromium.start(path), START_SECONDS)
                self._started.add(self._current)
            chromium = self._current
            chromium.pages_begun += 1
            chromium.pages_open += 1
            if chromium.pages_begun >= self._pages_per_chromium:
                self._current = None
        trusted = False
        try:
            yield chromium
            trusted = True
        except PageError as error:
            trusted = error.reason != Reason.BROWSER_CRASHED
            raise
        finally:
            chromium.pages_open -= 1
            if not trusted or chromium is not self._current:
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
