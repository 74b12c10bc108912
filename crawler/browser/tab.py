"""One page in a browser tab: load it, do its actions, and take its DOM.

Requests are caught with the DevTools protocol and not with Playwright's `route`, which lets the target
of a redirect pass unseen and approves every cross-origin read.
"""

import asyncio
import time
from base64 import b64decode
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from playwright.async_api import BrowserContext, CDPSession, Error, Page

from crawler.browser import devtools, navigation
from crawler.browser.dom import HTML_TYPE, Dom
from crawler.browser.scroll_and_click import OutOfSteps, ScrollAndClick
from crawler.browser.subrequests import Subrequests
from crawler.browser.traffic import MAX_REQUESTS, Traffic
from crawler.errors import PageError
from crawler.http.cookie_files import playwright_local_storage
from crawler.http.failures import status_error
from crawler.model.cookie import Cookie
from crawler.model.download import HttpRequest, Response
from crawler.model.rendering import NO_ACTIONS, Rendering
from crawler.model.routes import route_in
from crawler.model.urls import resolve, wire_url
from crawler.options import MB, Options
from crawler.reasons import Reason

IDLE_SECONDS = 0.5
# How long past its time limit a page may take to give its DOM and its picture.
READING_SECONDS = 10.0
MAX_SCREENSHOT_PIXELS = 50_000_000

_CHECK_SECONDS = 0.05


class Tab:
    _page: Page
    _session: CDPSession
    _context: BrowserContext
    _frame_id: str
    _dom: Dom

    def __init__(
        self, request: HttpRequest, document: Response, options: Options, subrequests: Subrequests
    ) -> None:
        self._request, self._document, self._options = request, document, options
        self._actions = request.actions
        # A CSS selector to wait for, in place of an idle network.
        self._selector = request.source.wait_for if request.source else None
        self._traffic = Traffic(request, document, options, subrequests)
        self._phase: Literal["opening", "loading", "acting", "finishing"] = "opening"
        # How long past the traffic's deadline the tab may go on.
        self._extra_seconds = 0.0
        # Tasks and events put the page's response or an error here, and the first one counts.
        self._results: asyncio.Queue[Response | BaseException] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._navigation_reason = ""
        # Why the last document that the spider's action went to is not a page.
        self._navigation_error: PageError | None = None
        self._has_frames = False
        self._cookies_before: list[Any] = []

    async def run(self, context: BrowserContext) -> Response:
        self._context = context
        context.on("close", lambda _: self._results.put_nowait(crashed("Chromium went away")))
        self._spawn(self._render())
        try:
            result = await self._first_result()
        finally:
            self._traffic.close()
            for task in self._tasks:
                task.cancel()
        if isinstance(result, BaseException):
            raise result
        new_markers = [marker for marker in self._traffic.markers if marker not in self._request.jar]
        return replace(result, browser_cookies=[*await self._changed_cookies(), *new_markers])

    async def _first_result(self) -> Response | BaseException:
        while (seconds := self._traffic.seconds_left() + self._extra_seconds) > 0:
            # The deadline moves once the page has loaded, and may then be nearer.
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._results.get(), min(seconds, 1))
        return self._timed_out()

    async def _render(self) -> None:
        await self._open_page()
        referer = resolve(self._request.headers.get("Referer", ""))
        await self._page.goto(self._request.url, referer=referer, wait_until="commit", timeout=0)
        await self._wait_until_loaded(self._selector)
        rendering = Rendering() if self._actions == NO_ACTIONS else await self._do_actions()
        limit, url = int(self._options.max_body_mb * MB), rendering.final_url or self._request.url
        body = await self._dom.html(limit, wire_url(url))
        rendering = replace(
            rendering,
            responses=self._traffic.replies,
            frames=await self._dom.frames(limit, url) if self._has_frames else (),
            failed_load=self._traffic.first_failure,
        )
        if self._actions.screenshot:
            rendering = await self._with_screenshot(rendering)
        if self._request.is_login:
            rendering = replace(
                rendering, local_storage=playwright_local_storage(await self._context.storage_state())
            )
        headers = navigation.with_content_type(self._document.headers, HTML_TYPE)
        self._results.put_nowait(
            replace(self._document, headers=headers, body=body, media_type="text/html", rendering=rendering)
        )

    async def _open_page(self) -> None:
        self._page = page = await self._context.new_page()
        died = crashed("the page's process died, perhaps out of memory")
        page.on("crash", lambda _: self._results.put_nowait(died))
        page.on("popup", lambda popup: self._spawn(_close(popup)))
        self._session = session = await self._context.new_cdp_session(page)
        for cookie in (cookie for cookie in self._request.jar if not cookie.is_marker):
            with suppress(Error):  # A cookie that Chromium refuses is no reason to fail the page.
                await session.send("Network.setCookie", devtools.cookie_parameters(cookie))
        self._cookies_before = await self._context.cookies()
        self._frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._dom = Dom(session, self._frame_id)
        session.on("Page.frameRequestedNavigation", self._note_navigation)
        session.on("Page.frameAttached", self._note_frame)
        session.on("Fetch.requestPaused", lambda event: self._spawn(self._answer(event)))
        await session.send("Page.enable")
        await session.send("Fetch.enable")

    async def _wait_until_loaded(self, selector: str | None) -> None:
        while not (is_ready := await self._dom.call("is_ready", selector)):
            if is_ready is None:
                raise PageError(Reason.BAD_REQUEST, f"wait_for is {selector!r}, which is not a CSS selector")
            if not selector and self._is_late_only_for_pictures():
                return
            await asyncio.sleep(_CHECK_SECONDS)
        if not selector:
            await self._wait_until_idle()

    async def _wait_until_idle(self) -> None:
        since = time.monotonic()
        while self._traffic.idle_seconds(since) < IDLE_SECONDS and not self._is_late_only_for_pictures():
            await asyncio.sleep(_CHECK_SECONDS)

    def _is_late_only_for_pictures(self) -> bool:
        """A page must not time out for its screenshot's sake. Its pictures go on in the actions' time."""
        traffic = self._traffic
        is_late = self._phase == "loading" and traffic.seconds_left() < self._options.timeout / 2
        return is_late and bool(traffic.pending_urls()) and not traffic.pending_urls(with_pictures=False)

    async def _do_actions(self) -> Rendering:
        self._traffic.begin_actions()
        self._traffic.deadline = time.monotonic() + self._options.action_timeout
        final_url = await self._act(self._actions.act) if self._actions.act else None
        self._phase, self._extra_seconds = "finishing", READING_SECONDS
        cut_short = await self._scroll_and_click() if self._actions.scroll or self._actions.click else None
        return Rendering(cut_short=cut_short, final_url=final_url)

    async def _act(self, act: Callable[[Page], Awaitable[None]]) -> str | None:
        """Run the spider's function, which may go to other pages. Returns the URL, if that has changed."""
        self._phase, url_before = "acting", self._page.url
        try:
            await act(self._page)
        except PageError as error:
            raise self._navigation_error or error from None
        # Its last click may have begun a request, or a navigation.
        await self._wait_until_idle()
        await self._page.wait_for_load_state("domcontentloaded", timeout=0)
        self._dom.forget_document()
        if self._navigation_error:
            raise self._navigation_error
        url = self._page.url != url_before and resolve(self._page.url)
        return url + route_in(self._page.url) if url else None

    async def _scroll_and_click(self) -> str | None:
        """Returns why the work was cut short, if it was."""
        options, traffic = self._options, self._traffic
        work = ScrollAndClick(self._dom, traffic, options.max_steps)
        try:
            await asyncio.wait_for(
                work.run(self._actions.scroll, self._actions.click), traffic.seconds_left()
            )
        except TimeoutError:
            return f"stopped after {options.action_timeout:g} s; --action-timeout allows more"
        except OutOfSteps:
            return f"stopped after {options.max_steps} steps; --max-steps allows more"
        return f"stopped after {MAX_REQUESTS} requests" if traffic.is_exhausted else traffic.last_failure

    async def _with_screenshot(self, rendering: Rendering) -> Rendering:
        cut_short = None
        await self._dom.call("load_images")
        try:
            await asyncio.wait_for(self._wait_until_idle(), self._traffic.seconds_left())
        except TimeoutError:
            cut_short = "the screenshot lacks images that were still loading; --action-timeout allows more"
        size = (await self._session.send("Page.getLayoutMetrics"))["cssContentSize"]
        height = min(size["height"], MAX_SCREENSHOT_PIXELS // max(size["width"], 1))
        if height < size["height"]:
            cut_short = f"the screenshot shows only the first {height} rows of pixels"
        clip = {"x": 0, "y": 0, "width": size["width"], "height": max(height, 1), "scale": 1}
        picture = await self._session.send(
            "Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True}
        )
        return replace(
            rendering, screenshot=b64decode(picture["data"]), cut_short=rendering.cut_short or cut_short
        )

    async def _answer(self, event: dict[str, Any]) -> None:
        request = devtools.to_request(event["request"])
        kind, reply = event["resourceType"], {"requestId": event["requestId"]}
        response: Response | PageError | None = None
        if request and kind == "Document" and event["frameId"] == self._frame_id:
            response = await self._answer_navigation(request, event["request"].get("urlFragment", ""))
        elif request:
            response = await self._traffic.answer(request, kind)
        # The page may have dropped the request meanwhile, and Chromium refuses some responses.
        with suppress(Error):
            if isinstance(response, Response):
                await self._session.send("Fetch.fulfillRequest", reply | devtools.fulfilment(response))
                return
        with suppress(Error):
            await self._session.send("Fetch.failRequest", reply | {"errorReason": "BlockedByClient"})

    async def _answer_navigation(self, request: HttpRequest, fragment: str) -> Response | PageError:
        if self._phase == "opening":
            self._phase = "loading"
            return navigation.for_chromium(self._document)
        if self._phase == "acting":
            return await self._navigate_for_action(request)
        is_scripted = self._navigation_reason in navigation.SCRIPTED_NAVIGATIONS and request.method == "GET"
        # A reload counts only after a new cookie, as when a page tests for JavaScript.
        is_elsewhere = wire_url(request.url) != wire_url(self._request.url)
        if self._phase == "loading" and is_scripted and (is_elsewhere or await self._changed_cookies()):
            self._results.put_nowait(navigation.script_redirect(self._document, request, fragment))
        elif self._phase == "finishing" and self._actions.click:
            self._traffic.last_failure = (
                f"the click leads to another page, {request.url[:200]}; follow it as a link"
            )
        return navigation.stay_on_page(request)

    async def _navigate_for_action(self, request: HttpRequest) -> Response | PageError:
        result = await self._traffic.answer(request, "Document")
        error = (
            result
            if isinstance(result, PageError)
            else status_error(result)
            if result.status >= 400
            else None
        )
        # The query is left out, because a login form may send its password there.
        detail = f"act went to {request.url.partition('?')[0][:200]}" + (
            f": {error.detail}" if error and error.detail else ""
        )
        self._navigation_error = error and PageError(error.reason, detail, retryable=error.retryable)
        return result

    def _note_navigation(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._frame_id:
            self._navigation_reason = event["reason"]

    def _note_frame(self, _: object) -> None:
        self._has_frames = True

    async def _changed_cookies(self) -> list[Cookie]:
        return devtools.changed_cookies(self._cookies_before, await self._context.cookies(), time.time())

    def _timed_out(self) -> PageError:
        if self._phase == "acting":
            return action_timed_out(self._options)
        if self._phase == "finishing":
            return PageError(Reason.TIMEOUT, "the page stopped answering during its actions", retryable=True)
        if selector := self._selector:
            problem = f"nothing matched {selector!r}"
        elif pending := self._traffic.pending_urls():
            problem = f"the page was still waiting for {pending[0][:200]}"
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
        if not self._traffic.deadline:
            task.cancel()

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._results.put_nowait(error)


def crashed(detail: str) -> PageError:
    return PageError(Reason.BROWSER_CRASHED, detail, retryable=True)


def action_timed_out(options: Options) -> PageError:
    """It is not retried, since the function may have sent a form."""
    return PageError(
        Reason.TIMEOUT, f"act had not ended after {options.action_timeout:g} s; --action-timeout allows more"
    )


async def _close(popup: Page) -> None:
    with suppress(Error):
        await popup.close()
