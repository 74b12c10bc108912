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

from crawler.browser import devtools, forms, navigation
from crawler.browser.dom import HTML_TYPE, Dom, script_source
from crawler.browser.scroll_and_click import OutOfSteps, ScrollAndClick
from crawler.browser.subrequests import Subrequests
from crawler.browser.traffic import MAX_REQUESTS, Traffic
from crawler.errors import PageError
from crawler.http.cookie_files import playwright_local_storage
from crawler.http.failures import status_error
from crawler.model.cookie import Cookie
from crawler.model.download import HttpRequest, Rendering, Response
from crawler.model.rendering import NO_ACTIONS, Box
from crawler.model.routes import route_in
from crawler.model.urls import resolve, wire_url
from crawler.options import MB, Options
from crawler.reasons import Reason

IDLE_SECONDS = 0.5
# How long past its time limit a page may take to give its DOM and its picture.
READING_SECONDS = 10.0
# How long a page that holds nothing but a form is given to post it.
RELAY_SECONDS = 5.0
MAX_SCREENSHOT_PIXELS = 50_000_000

_CHECK_SECONDS = 0.05
# How long past its time limit a loading page may take to say whether it is ready.
_ANSWER_SECONDS = 2.0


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
        self._deadline = self._traffic.deadline
        self._rules = subrequests.rules
        self._is_relay = forms.relay_target(document) is not None
        self._phase: Literal["opening", "loading", "leaving", "acting", "finishing"] = "opening"
        # How long past the traffic's deadline the tab may go on.
        self._extra_seconds = _ANSWER_SECONDS
        # Tasks and events put the page's response or an error here, and the first one counts.
        self._results: asyncio.Queue[Response | BaseException] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._navigation_reason = ""
        # Why the last document that the spider's action went to is not a page.
        self._navigation_error: PageError | None = None
        self._blocked_form: str | None = None
        self._has_frames = False
        self._cookies_before: list[Any] = []

    @property
    def has_sent_form(self) -> bool:
        return self._traffic.forms_sent > 0

    async def run(self, context: BrowserContext) -> Response:
        self._context = context
        # The page's time does not include the wait for Chromium to start.
        self._deadline.begin()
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
        while (seconds := self._deadline.seconds_left() + self._extra_seconds) > 0:
            # The deadline moves once the page has loaded, and may then be nearer.
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._results.get(), min(seconds, 1))
        return self._timed_out()

    async def _render(self) -> None:
        await self._open_page()
        referer = resolve(self._request.headers.get("Referer", ""))
        await self._page.goto(self._request.url, referer=referer, wait_until="commit", timeout=0)
        unfinished = await self._load()
        if self._phase == "leaving":
            return
        rendering = Rendering() if self._actions == NO_ACTIONS else await self._do_actions()
        self._phase, self._extra_seconds = "finishing", READING_SECONDS
        if not self._actions.act:
            self._fail_if_worth_new_try()
        rendering = self._with_failures(rendering, unfinished)
        limit, url = int(self._options.max_body_mb * MB), rendering.final_url or self._request.url
        body = await self._dom.html(limit, wire_url(url))
        rendering = replace(
            rendering,
            responses=self._traffic.replies,
            frames=await self._dom.frames(limit, url) if self._has_frames else (),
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
        page.on("websocket", lambda socket: self._note_websocket(socket.url))
        await page.add_init_script(script_source("open_shadow_roots"))
        self._session = session = await self._context.new_cdp_session(page)
        for cookie in (cookie for cookie in self._request.jar if not cookie.is_marker):
            with suppress(Error):  # A cookie that Chromium refuses is no reason to fail the page.
                await session.send("Network.setCookie", devtools.cookie_parameters(cookie))
        self._cookies_before = await self._context.cookies()
        self._frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._dom = Dom(session, self._frame_id)
        session.on("Page.frameRequestedNavigation", self._note_navigation)
        session.on("Page.windowOpen", self._note_new_window)
        session.on("Page.frameAttached", self._note_frame)
        session.on("Fetch.requestPaused", lambda event: self._spawn(self._answer(event)))
        await session.send("Page.enable")
        await session.send("Fetch.enable")

    async def _load(self) -> str | None:
        """Wait for the page. Returns why it had to be taken unfinished, if it had to."""
        traffic, unfinished = self._traffic, None
        if not await self._has_loaded_in_time():
            error, is_waiting = self._timed_out(), bool(traffic.pending_urls()) or traffic.has_timed_out
            if not is_waiting:
                raise error
            traffic.abandon_hanging()
            self._fail_if_worth_new_try()
            # What came after a script that hung has not had its turn yet.
            self._deadline.restart(self._options.timeout / 2)
            if not await self._has_loaded_in_time():
                if self._selector:
                    raise error
                unfinished = error.detail
        self._fail_if_worth_new_try()
        return unfinished

    async def _has_loaded_in_time(self) -> bool:
        selector = self._selector
        while not (is_ready := await self._dom.call("is_ready", selector)):
            if is_ready is None:
                raise PageError(Reason.BAD_REQUEST, f"wait_for is {selector!r}, which is not a CSS selector")
            if not selector and self._is_late_only_for_pictures():
                return True
            if self._deadline.seconds_left() <= 0:
                return False
            await asyncio.sleep(_CHECK_SECONDS)
        since = time.monotonic()
        while not selector and not self._is_idle(since):
            if self._deadline.seconds_left() <= 0:
                return False
            await asyncio.sleep(_CHECK_SECONDS)
        if self._is_relay and not selector and not self._actions.act:
            await self._wait_for_form()
        return True

    async def _wait_for_form(self) -> None:
        # An app's empty shell may hold a hidden form too, but by now its scripts have filled it.
        _, text_length, _ = await self._dom.call("measure")
        if text_length <= forms.MAX_RELAY_TEXT_LENGTH:
            await asyncio.sleep(min(RELAY_SECONDS, self._deadline.seconds_left()))

    def _fail_if_worth_new_try(self) -> None:
        """On its last try, a page is better kept without what it could not load."""
        failure = self._traffic.failures.worst()
        if failure and failure.needs_new_try and self._rules.will_retry and not self.has_sent_form:
            raise PageError(failure.reason, str(failure), retryable=True)

    def _with_failures(self, rendering: Rendering, unfinished: str | None) -> Rendering:
        failure = self._traffic.failures.worst()
        causes = (
            rendering.cut_short,
            self._blocked_form,
            f"stopped after {MAX_REQUESTS} requests" if self._traffic.is_exhausted else None,
            str(failure) if failure and failure.is_own and failure.is_temporary else None,
            unfinished,
        )
        notes = (str(failure) if failure else None, rendering.failed_load)
        return replace(
            rendering,
            cut_short=next(filter(None, causes), None),
            failed_load="; ".join(filter(None, notes)) or None,
        )

    def _is_idle(self, since: float) -> bool:
        return self._traffic.idle_seconds(since) >= IDLE_SECONDS or self._is_late_only_for_pictures()

    async def _wait_until_idle(self) -> None:
        since = time.monotonic()
        while not self._is_idle(since):
            await asyncio.sleep(_CHECK_SECONDS)

    def _is_late_only_for_pictures(self) -> bool:
        """A page must not time out for its screenshot's sake. Its pictures go on in the actions' time."""
        traffic = self._traffic
        is_late = self._phase == "loading" and self._deadline.seconds_left() < self._options.timeout / 2
        return is_late and bool(traffic.pending_urls()) and not traffic.pending_urls(with_pictures=False)

    async def _do_actions(self) -> Rendering:
        self._traffic.begin_actions()
        self._deadline.restart(self._options.action_timeout)
        self._extra_seconds = 0.0
        final_url = await self._act(self._actions.act) if self._actions.act else None
        self._phase, self._extra_seconds = "finishing", READING_SECONDS
        rendering = (
            await self._scroll_and_click() if self._actions.scroll or self._actions.click else Rendering()
        )
        return replace(rendering, final_url=final_url)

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

    async def _scroll_and_click(self) -> Rendering:
        options, actions = self._options, self._actions
        work = ScrollAndClick(self._dom, self._traffic, options.max_steps)
        try:
            await asyncio.wait_for(work.run(actions.scroll, actions.click), self._deadline.seconds_left())
        except TimeoutError:
            return Rendering(
                cut_short=f"stopped after {options.action_timeout:g} s; --action-timeout allows more"
            )
        except OutOfSteps:
            return Rendering(cut_short=f"stopped after {options.max_steps} steps; --max-steps allows more")
        is_unmatched = actions.click and not work.has_clicked
        note = f"nothing was clicked, because no visible, enabled element matches {actions.click!r}"
        return Rendering(cut_short=self._traffic.last_failure, failed_load=note if is_unmatched else None)

    async def _with_screenshot(self, rendering: Rendering) -> Rendering:
        cut_short = None
        await self._dom.call("load_images")
        try:
            await asyncio.wait_for(self._wait_until_idle(), self._deadline.seconds_left())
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
        boxes = await self._dom.call("boxes", size["width"], height) if self._actions.boxes else ()
        return replace(
            rendering,
            screenshot=b64decode(picture["data"]),
            boxes=[Box(**box) for box in boxes],
            cut_short=rendering.cut_short or cut_short,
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
        is_form = request.method != "GET"
        if self._phase == "loading" and self._navigation_reason in navigation.SCRIPTED_NAVIGATIONS:
            # A reload counts only after a new cookie, as when a page tests for JavaScript.
            is_elsewhere = wire_url(request.url) != wire_url(self._request.url)
            if is_form or is_elsewhere or await self._changed_cookies():
                self._spawn(self._leave(navigation.script_redirect(self._document, request, fragment)))
        elif self._phase == "finishing" and self._actions.click and not is_form:
            self._traffic.last_failure = (
                f"the click leads to another page, {request.url[:200]}; follow it as a link"
            )
        elif is_form:
            self._note_blocked_form(
                request.url, "it would leave the loaded page; page.submit or act can send it"
            )
        return navigation.stay_on_page(request)

    async def _leave(self, redirect: Response) -> None:
        self._phase = "leaving"
        if self._request.is_login:
            # A sign-on often ends on a page that stores a token and moves on at once.
            storage = playwright_local_storage(await self._context.storage_state())
            redirect = replace(
                redirect, rendering=replace(redirect.rendering or Rendering(), local_storage=storage)
            )
        self._results.put_nowait(redirect)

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

    def _note_new_window(self, event: dict[str, Any]) -> None:
        if url := resolve(event["url"]):
            self._traffic.note_blocked(url, "other windows are blocked")

    def _note_blocked_form(self, url: str, why: str) -> None:
        # The query is left out, because it may hold a token.
        self._blocked_form = f"the form for {url.partition('?')[0][:200]} was not sent, because {why}"

    def _note_websocket(self, url: str) -> None:
        if as_http := resolve("http" + url.removeprefix("ws")):
            self._traffic.note_blocked(as_http, "WebSockets are blocked")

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
        if self._deadline.is_cancelled:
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
