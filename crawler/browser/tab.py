"""One page in a browser tab: answer its requests, wait until it has finished loading, and take its DOM.

Requests are caught with the DevTools protocol and not with Playwright's `route`, which lets the target
of a redirect pass unseen and approves every cross-origin read.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error, Page
from urllib3 import HTTPHeaderDict

from crawler.browser import devtools
from crawler.browser.subrequests import Subrequests
from crawler.errors import PageError
from crawler.http.cookies import cookie_site, received_cookies
from crawler.http.given_cookies import replacement_markers
from crawler.http.headers import FRAMING_HEADERS
from crawler.model.cookie import Cookie
from crawler.model.decoding import decode
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import host_of, resolve, wire_url
from crawler.options import MB, Options
from crawler.parsing import xhtml
from crawler.reasons import Reason

IDLE_SECONDS = 0.5
# Chat widgets and trackers hold requests open. One to another site is waited for only this long.
OTHER_SITE_SECONDS = 5.0
# A request that a page has made this often already is polling, which never ends.
POLLING_REPEATS = 3
REQUESTS_AT_ONCE = 6
MAX_REQUESTS = 1000
# A page's subrequests may add up to this many times --max-body-mb.
MAX_LOAD_FACTOR = 4

_CHECK_SECONDS = 0.05
_SERVED_TYPES = frozenset({"Document", "Script", "Stylesheet", "XHR", "Fetch", "Preflight", "Other"})
_CACHED_TYPES = frozenset({"Script", "Stylesheet"})
_SCRIPTED_NAVIGATIONS = frozenset({"scriptInitiated", "reload", "anchorClick", "formSubmissionGet"})

_SNAPSHOT = """(limit, url) => {
    // After history.pushState, relative links no longer start from the URL that was fetched.
    if (document.URL.split("#")[0] !== url && document.head && !document.querySelector("base[href]"))
        document.head.prepend(Object.assign(document.createElement("base"), {href: document.URL}));
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    const html = doctype + (document.documentElement?.outerHTML ?? "");
    return html.length > limit ? null : html;
}"""
_READY = """selector => {
    if (!selector) return document.readyState === "complete";
    try { return document.querySelector(selector) !== null && document.readyState !== "loading"; }
    catch { return null; }
}"""


class Tab:
    _session: CDPSession
    _context: BrowserContext
    _frame_id: str
    _isolated_world_id: int

    def __init__(
        self, request: HttpRequest, document: Response, options: Options, subrequests: Subrequests
    ) -> None:
        self._document, self._options, self._subrequests = document, options, subrequests
        self._request = request
        # Chromium holds the jar, but not the cookies given with --header, nor their markers.
        self._markers = [cookie for cookie in request.jar if cookie.is_marker]
        self._note_replaced_cookies(document)
        # A CSS selector to wait for, in place of an idle network.
        self._selector = request.source.wait_for if request.source else None
        self._limit = int(options.max_body_mb * MB)
        self._deadline = time.monotonic() + options.timeout - document.seconds
        # Tasks and events put the page's response or an error here, and the first one counts.
        self._results: asyncio.Queue[Response | BaseException] = asyncio.Queue()
        self._threads = ThreadPoolExecutor(REQUESTS_AT_ONCE, "crawlery-page")
        self._tasks: set[asyncio.Task[None]] = set()
        self._request_counts: Counter[int] = Counter()
        # The URL of each request that keeps the network from being idle, and when to stop waiting for it.
        self._pending: dict[str, tuple[str, float]] = {}
        self._last_activity = time.monotonic()
        self._was_ready = False
        self._bytes = 0
        self._document_served = False
        self._navigation_reason = ""
        self._cookies_before: list[Any] = []

    async def run(self, context: BrowserContext) -> Response:
        self._context = context
        context.on("close", lambda _: self._results.put_nowait(crashed("Chromium went away")))
        self._spawn(self._load())
        try:
            result = await asyncio.wait_for(self._results.get(), self._seconds_left())
        except TimeoutError:
            raise self._timed_out() from None
        finally:
            self._deadline = 0.0
            self._threads.shutdown(wait=False, cancel_futures=True)
            for task in self._tasks:
                task.cancel()
        if isinstance(result, BaseException):
            raise result
        new_markers = [marker for marker in self._markers if marker not in self._request.jar]
        return replace(result, browser_cookies=[*await self._changed_cookies(), *new_markers])

    async def _load(self) -> None:
        page = await self._open_page()
        referer = resolve(self._request.headers.get("Referer", ""))
        await page.goto(self._document.url, referer=referer, wait_until="commit", timeout=0)
        # In an isolated world, the page's scripts cannot have replaced the functions that we call.
        world = await self._session.send("Page.createIsolatedWorld", {"frameId": self._frame_id})
        self._isolated_world_id = world["executionContextId"]
        while not await self._has_loaded():
            await asyncio.sleep(_CHECK_SECONDS)
        html = await self._call(_SNAPSHOT, self._limit, wire_url(self._document.url))
        if html is not None and b"shadowrootmode" in self._document.body.lower():
            html = await self._html_with_shadow_roots()
        if html is None or len(body := html.encode(errors="replace")) > self._limit:
            raise PageError(Reason.TOO_LARGE, "the rendered page is larger than --max-body-mb allows")
        headers = _with_content_type(self._document.headers, "text/html; charset=utf-8")
        self._results.put_nowait(replace(self._document, headers=headers, body=body, media_type="text/html"))

    async def _html_with_shadow_roots(self) -> str:
        """outerHTML leaves out the shadow roots that the page declared, and no script sees a closed one."""
        root = (await self._session.send("DOM.getDocument", {"depth": 0}))["root"]
        parameters = {"nodeId": root["nodeId"], "includeShadowDOM": True}
        return str((await self._session.send("DOM.getOuterHTML", parameters))["outerHTML"])

    async def _open_page(self) -> Page:
        page = await self._context.new_page()
        died = crashed("the page's process died, perhaps out of memory")
        page.on("crash", lambda _: self._results.put_nowait(died))
        page.on("popup", lambda popup: self._spawn(_close(popup)))
        self._session = session = await self._context.new_cdp_session(page)
        for cookie in (cookie for cookie in self._request.jar if not cookie.is_marker):
            with suppress(Error):  # A cookie that Chromium refuses is no reason to fail the page.
                await session.send("Network.setCookie", devtools.cookie_parameters(cookie))
        self._cookies_before = await self._context.cookies()
        self._frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        session.on("Page.frameRequestedNavigation", self._note_navigation)
        session.on("Fetch.requestPaused", lambda event: self._spawn(self._answer(event)))
        await session.send("Page.enable")
        await session.send("Fetch.enable")
        return page

    async def _has_loaded(self) -> bool:
        selector = self._selector
        ready = await self._call(_READY, selector)
        if ready is None:
            raise PageError(Reason.BAD_REQUEST, f"wait_for is {selector!r}, which is not a CSS selector")
        now = time.monotonic()
        # The idle time counts from when the page is first seen ready, however long that took.
        if not self._was_ready or any(now < until for _, until in self._pending.values()):
            self._last_activity = now
        self._was_ready = bool(ready)
        return self._was_ready and (bool(selector) or now - self._last_activity >= IDLE_SECONDS)

    async def _answer(self, event: dict[str, Any]) -> None:
        request = devtools.to_request(event["request"])
        kind, reply = event["resourceType"], {"requestId": event["requestId"]}
        response = None
        if request and kind == "Document" and event["frameId"] == self._frame_id:
            response = await self._answer_navigation(request)
        elif request and _is_needed(request, kind):
            response = await self._answer_subrequest(request, kind, event["requestId"])
        # The page may have dropped the request meanwhile, and Chromium refuses some responses.
        with suppress(Error):
            if response:
                await self._session.send("Fetch.fulfillRequest", reply | devtools.fulfilment(response))
                return
        with suppress(Error):
            await self._session.send("Fetch.failRequest", reply | {"errorReason": "BlockedByClient"})

    async def _answer_navigation(self, request: HttpRequest) -> Response:
        document = self._document
        if not self._document_served:
            self._document_served = True
            # Chromium is told the encoding, so that a page reads the same rendered or not.
            text, encoding = decode(document.body, document.headers.get("content-type"))
            if document.media_type != "text/html":
                # Given XHTML as XML, Chromium would drop all that follows the first mistake.
                body, encoding = xhtml.as_html(text).encode(errors="replace"), "utf-8"
                document = replace(document, body=body, media_type="text/html")
            headers = _with_content_type(document.headers, f"{document.media_type}; charset={encoding}")
            headers.discard("content-disposition")
            return replace(document, status=200, headers=headers)
        # A script that leaves the page is a redirect, whose target must pass the engine's checks.
        # A reload counts only after a new cookie, as when a page tests for JavaScript.
        scripted = self._navigation_reason in _SCRIPTED_NAVIGATIONS and request.method == "GET"
        if scripted and (wire_url(request.url) != wire_url(document.url) or await self._changed_cookies()):
            headers, referer = HTTPHeaderDict(Location=request.url), request.headers.get("referer", "")
            redirect = replace(document, status=302, headers=headers, body=b"", script_referer=referer)
            self._results.put_nowait(redirect)
        # 204 tells a browser to stay where it is.
        return Response(request.url, 204, HTTPHeaderDict(), b"", "")

    async def _answer_subrequest(self, request: HttpRequest, kind: str, request_id: str) -> Response | None:
        identity = hash((request.url, request.body))
        if self._request_counts.total() >= MAX_REQUESTS or len(request.url) > self._options.max_url_length:
            return None
        self._request_counts[identity] += 1
        if self._request_counts[identity] <= POLLING_REPEATS:
            is_own = cookie_site(host_of(request.url)) == cookie_site(host_of(self._document.url))
            until = self._deadline if is_own else time.monotonic() + OTHER_SITE_SECONDS
            self._pending[request_id] = (request.url, until)
        headers = dict(request.headers)
        if not self._options.referer:
            headers.pop("referer", None)
        request = replace(
            request,
            headers=headers,
            jar=tuple(self._markers),
            wait_for_turn=self._request.wait_for_turn,
            session=self._request.session,
        )
        response = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._subrequests.fetch, request, kind in _CACHED_TYPES, self._seconds_left
        )
        if request_id in self._pending and self._seconds_left() > 0:
            del self._pending[request_id]
            self._last_activity = time.monotonic()
        if response:
            self._bytes += len(response.body)
            self._note_replaced_cookies(response)
        if self._bytes > self._limit * MAX_LOAD_FACTOR:
            raise PageError(
                Reason.TOO_LARGE, f"the page loads more than {MAX_LOAD_FACTOR} times --max-body-mb"
            )
        return response

    def _note_replaced_cookies(self, response: Response) -> None:
        self._markers += replacement_markers(received_cookies(response, time.time()), self._options)

    def _note_navigation(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._frame_id:
            self._navigation_reason = event["reason"]

    async def _call(self, function: str, *arguments: object) -> Any:
        expression = f"({function})(...{json.dumps(arguments)})"
        parameters = {"expression": expression, "contextId": self._isolated_world_id, "returnByValue": True}
        return (await self._session.send("Runtime.evaluate", parameters))["result"].get("value")

    async def _changed_cookies(self) -> list[Cookie]:
        return devtools.changed_cookies(self._cookies_before, await self._context.cookies(), time.time())

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _timed_out(self) -> PageError:
        if selector := self._selector:
            problem = f"nothing matched {selector!r}"
        elif self._pending:
            problem = f"the page was still waiting for {next(iter(self._pending.values()))[0][:200]}"
        else:
            problem = "the page had not settled"
        advice = "--timeout allows more" + ("" if selector else ", and wait_for can end the wait sooner")
        return PageError(
            Reason.TIMEOUT, f"{problem} after {self._options.timeout:g} s; {advice}", retryable=True
        )

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        if self._seconds_left() <= 0:
            task.cancel()

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._results.put_nowait(error)


def crashed(detail: str) -> PageError:
    return PageError(Reason.BROWSER_CRASHED, detail, retryable=True)


def _is_needed(request: HttpRequest, kind: str) -> bool:
    """Images, fonts, media, beacons and prefetches are not needed, because they do not affect the DOM."""
    is_icon = kind == "Other" and request.headers.get("accept", "").startswith("image/")
    return kind in _SERVED_TYPES and not is_icon and "sec-purpose" not in request.headers


async def _close(popup: Page) -> None:
    with suppress(Error):
        await popup.close()


def _with_content_type(headers: HTTPHeaderDict, content_type: str) -> HTTPHeaderDict:
    changed = headers.copy()
    for name in FRAMING_HEADERS:
        changed.discard(name)
    changed["Content-Type"] = content_type
    return changed
