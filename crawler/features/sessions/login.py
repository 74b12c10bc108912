"""The object that a spider's on_session logs in with. Each of its requests runs through the pipeline."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Unpack
from urllib.parse import urlencode

from crawler.engine.one_page import follow_redirects
from crawler.errors import PageError, UsageError
from crawler.features.sessions.store import SessionStore
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper
from crawler.http.cookies import cookie_site, matching_cookies
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Downloader, HttpRequest, Response
from crawler.model.queued_request import PageTask
from crawler.model.rendering import LocalStorage
from crawler.model.request import Changes, Request, merge_headers
from crawler.model.session import SessionInfo
from crawler.model.urls import host_of, origin_of, parse_url
from crawler.options import WITHOUT_BROWSER, Options
from crawler.parsing.forms.submission import FieldValue
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.hooks import Hooks


class NeedsBrowser(PageError):
    """A login has asked to render a page, on a worker that has no browser."""


class RequestFailed(PageError):
    """One of a login's requests has failed, perhaps after redirects."""

    # That of the last request.
    method = "GET"


@dataclass(frozen=True)
class Login:
    """All that a login needs from its crawl."""

    # The crawl's own frontier, which knows the seeds, and so which URLs get secrets or may be private.
    frontier: Frontier
    downloader: Downloader
    store: SessionStore
    hooks: Hooks
    options: Options

    def run(self, info: SessionInfo, can_render: bool) -> tuple[dict[str, str], LocalStorage]:
        """Run on_session, and return the headers and the local storage that it leaves. Raises PageError."""
        if not self.hooks.on_session:
            return {}, {}
        session = Session(self, info, can_render)
        try:
            self.hooks.on_session(session)
        finally:
            # The spider may have caught the error, or raised another in its place.
            if session._lacked_browser:
                raise NeedsBrowser(Reason.LOGIN_FAILED)
        return _checked(session.headers), session._info.local_storage

    def jar(self, info: SessionInfo, url: str) -> list[Cookie]:
        return list(self.store.read(info.name, cookie_site(host_of(url))).jar)

    def fetch(self, info: SessionInfo, request: Request) -> tuple[Page, LocalStorage | None]:
        """Return the page and, if it was rendered, the browser's local storage."""
        # A failed request is not retried alone. The whole login is, since its tokens may be spent.
        options = replace(self.options, retries=0, **WITHOUT_BROWSER)
        memory = MemoryFrontier([request.replace(retries=None)], options)
        frontier = _LoginFrontier(memory, self, info)
        # on_response is left out, because a session that is logging in cannot have expired.
        hooks = replace(self.hooks, on_response=None)
        # No other process runs this action, so it need not be one that can be found by its name.
        if (act := self.hooks.act) and request.act_function:
            hooks = replace(hooks, act=lambda _name, tab: act(request.act_function, tab))
        downloader = _LoginDownloader(self.downloader, self.options.login_url)
        outcome, page = follow_redirects(memory.tasks(), frontier, downloader, hooks, options)
        if page:
            rendering = outcome.download.response and outcome.download.response.rendering
            return page, rendering.local_storage if rendering else None
        error, record = outcome.error, outcome.record
        # The query is left out, because a login form may send its password there.
        detail = f"{record.method} {record.url.partition('?')[0]}" + (
            f": {record.detail}" if record.detail else ""
        )
        failed = RequestFailed(
            record.reason or "", detail, status=record.status, retryable=bool(error and error.retryable)
        )
        failed.method = record.method
        raise failed


@dataclass(frozen=True)
class _LoginDownloader:
    inner: Downloader
    # Under --login, a form or a redirect must not take the password to another site than this page's.
    login_url: str | None

    def fetch(self, request: HttpRequest) -> Response:
        if self.login_url and request.body:
            host, named_host = host_of(request.url), host_of(parse_url(self.login_url))
            if cookie_site(host) != cookie_site(named_host):
                advice = "if that is the site's sign-on, give its page as --login-url, or use cookies"
                raise PageError(Reason.LOGIN_FAILED, f"the password would go to {host}; {advice}")
        return self.inner.fetch(replace(request, is_login=True))


class _LoginFrontier(FrontierWrapper):
    """Gives a login's requests the session's cookies and headers, and the access that the crawl's have."""

    def __init__(self, inner: Frontier, login: Login, info: SessionInfo) -> None:
        super().__init__(inner)
        self._login = login
        self._info = info

    def claim(self, task: PageTask) -> Claim | None:
        claim = self.inner.claim(task)
        assert claim
        access = self._login.frontier.access(task.url)
        # The URL that the spider gave may hold credentials of its own.
        access = replace(access, credentials=claim.access.credentials or access.credentials)
        return replace(claim, access=access, jar=self._login.jar(self._info, task.url), session=self._info)

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        rendering = download.response and download.response.rendering
        if rendering and rendering.local_storage is not None:
            self._info = replace(self._info, local_storage=rendering.local_storage)
        if download.cookies:
            self._login.store.keep_cookies(
                self._info.name, self._info.generation, download.cookies, claim.jar
            )
        return claim


def _checked(headers: object) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        raise PageError(Reason.PARSER_ERROR, "session.headers must be a dict of names and values")
    try:
        return merge_headers({}, headers)
    except UsageError as error:
        raise PageError(Reason.PARSER_ERROR, f"session.headers: {error}") from None


class Session:
    """A cookie jar, headers and a proxy that stay together. Its requests follow redirects, and give a Page.

    A request that fails, as with an error status, raises PageError.
    """

    def __init__(self, login: Login, info: SessionInfo, can_render: bool) -> None:
        self._login = login
        self._info = info
        self._can_render = can_render
        self._lacked_browser = False
        self.name = info.name
        # Every later request of the session has these. Each login starts with none, because some sites refuse
        # even a login that comes with an expired token.
        self.headers: dict[str, str] = {}

    def get(self, url: str, /, **settings: Unpack[Changes]) -> Page:
        """Takes the settings of `Request.replace`, such as `headers` or `act`."""
        return self._send(Request(url).replace(**settings))

    def post(self, url: str, /, fields: Mapping[str, str] | None = None, **settings: Unpack[Changes]) -> Page:
        """Send `fields` as a form does, or else the `json` or the `body` that is given."""
        request = Request(url).replace(method="POST", body=b"")
        if fields is not None:
            form_type = {"Content-Type": "application/x-www-form-urlencoded"}
            request = request.replace(body=urlencode(fields, doseq=True), headers=form_type)
        return self._send(request.replace(**settings))

    def submit(self, page: Page, form: str, fields: Mapping[str, FieldValue] | None = None) -> Page:
        """Fill in a page's form and send it, as `page.submit` would."""
        return self._fetch(page.submit(form, fields))

    def cookie(self, url: str, name: str) -> str | None:
        """The value of a cookie that would be sent to this URL, such as a CSRF token."""
        url = parse_url(url)
        cookies = matching_cookies(self._login.jar(self._info, url), url, time.time())
        return next(
            (cookie.value for cookie in cookies if cookie.name == name and not cookie.is_marker), None
        )

    def local_storage(self, url: str, name: str) -> str | None:
        """A value that a rendered page of this login has stored for the URL's origin, such as a token."""
        return self._info.local_storage.get(origin_of(parse_url(url)), {}).get(name)

    def _send(self, request: Request) -> Page:
        # The spider has named this URL itself, so it gets the session's headers even if it is not a seed's.
        return self._fetch(request.with_headers(merge_headers(_checked(self.headers), request.headers)))

    def _fetch(self, request: Request) -> Page:
        if request.render and not self._can_render:
            self._lacked_browser = True
            raise NeedsBrowser(Reason.LOGIN_FAILED)
        page, local_storage = self._login.fetch(replace(self._info, headers=_checked(self.headers)), request)
        if local_storage is not None:
            self._info = replace(self._info, local_storage=local_storage)
        return page

    def __repr__(self) -> str:
        return f"<Session {self.name}>"
