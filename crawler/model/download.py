"""What is sent to a site, what comes back, and the protocol of the downloaders in between."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.model.cookie import Cookie
from crawler.model.hot_path import quick_dataclass
from crawler.model.rendering import NO_ACTIONS, Actions, Box, LocalStorage, PostedForm
from crawler.model.request import Request
from crawler.model.session import SessionInfo
from crawler.model.urls import escape_header, resolve


@quick_dataclass
class HttpRequest:
    """One HTTP request. Redirects are not followed, because each hop is a request of its own."""

    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    # Whether the host may resolve to a private, loopback or link-local address.
    allow_private: bool = False
    # Given the media type of a 2xx response, says whether its body is worth downloading.
    wants: Callable[[str], bool] | None = None
    # Keep only this many decoded bytes, without failing, in place of the limit on the body's size.
    truncate_at: int | None = None
    # The spider's request that this was made from. There is none for robots.txt, or for what a page loads.
    source: "Request | None" = None
    render: bool = False
    actions: Actions = NO_ACTIONS
    # What a browser starts with in its local storage.
    local_storage: LocalStorage | None = field(default=None, repr=False)
    # It is made by a login, so unlike a task's own request it has yet to wait for its host.
    is_login: bool = False
    # All of the site's cookies, for a browser. `headers` already has those that match the URL.
    jar: Sequence[Cookie] = ()
    # Waits, for at most some seconds, until a URL's host is due again. A Digest login takes a second request.
    wait_for_turn: Callable[[str, float], None] = lambda url, seconds: None
    # Its session, if it has one. The request may then go only through that session's proxy.
    session: SessionInfo | None = None
    # These three replace the crawl's options, unless they are None. A proxy of "" is a direct connection.
    timeout: float | None = None
    max_body_bytes: int | None = None
    proxy: str | None = field(default=None, repr=False)
    # Whether it gets the usual User-Agent and Accept headers, where `headers` has none.
    has_default_headers: bool = True
    # Whether a body that breaks off is returned as far as it came, in place of an error.
    allows_cut_off: bool = False


@dataclass(frozen=True, slots=True)
class Rendering:
    # The replies to the page's XHR and fetch calls, in the order of the calls.
    responses: Sequence["Response"] = ()
    # The DOM of each frame.
    frames: Sequence["Response"] = ()
    # A PNG.
    screenshot: bytes | None = None
    # Why the page was read before it had loaded whole, or before its actions were done.
    cut_short: str | None = None
    # What the page could not load or the browser could not do, and why.
    failed_load: str | None = None
    # Where the spider's own function left the tab, if that is another URL.
    final_url: str | None = None
    # Set if the response is a redirect, whose target is to get this form.
    form: PostedForm | None = None
    # This is read only for a login, and is never archived.
    local_storage: LocalStorage | None = field(default=None, repr=False)
    # Nor are these, which only the console's picker asks for.
    boxes: Sequence[Box] = ()


@quick_dataclass
class Response:
    """One HTTP response. Header values are the raw bytes read as Latin-1."""

    url: str
    status: int
    headers: HTTPHeaderDict
    # The body is already decompressed. It is empty if it was not downloaded.
    body: bytes
    # In lower case and without parameters. It is sniffed from the body if the server gave none.
    media_type: str
    seconds: float = 0.0
    downloaded: bool = True
    # The cookies that changed while a browser ran the page. An expired one stands for a deletion.
    browser_cookies: Sequence[Cookie] = ()
    # A stored response has no Set-Cookie headers, only the names of the cookies that it once set.
    stored_cookie_names: Sequence[str] = ()
    # The site answered 304, and this is the stored response that it confirmed.
    revalidated: bool = False
    # For the archive: a hash of the request headers that it varies on.
    variant: str | None = None
    # Set if this is a redirect that stands for a script's navigation: the Referer that it had, or "".
    script_referer: str | None = None
    # The name of the proxy that it came through.
    proxy: str | None = None
    # Set if the body is the DOM that a browser made.
    rendering: Rendering | None = None
    # The body broke off, which its request allowed.
    is_cut_off: bool = False


class Downloader(Protocol):
    """Anything that answers requests: HTTP, a browser, an archive, or a test's dict of pages."""

    def fetch(self, request: HttpRequest, /) -> Response:
        """Return a response, whatever its status. Raise PageError if there is none."""


class Skipped(PageError):
    """The request ends as skipped and not as failed, as when robots.txt forbids it."""


@quick_dataclass
class Download:
    """A response and the cookies that it set, or an error. It has both if on_response raised the error."""

    response: Response | None = None
    error: PageError | None = None
    cookies: Sequence[Cookie] = ()

    @property
    def cookie_names(self) -> set[str]:
        stored = self.response.stored_cookie_names if self.response else ()
        return {*stored, *(cookie.name for cookie in self.cookies)}


def redirect_target(response: Response) -> str | None:
    """Where the Location header points. As in browsers, its raw bytes are escaped, never decoded."""
    location = next((value for value in response.headers.getlist("Location") if value.strip(" \t")), None)
    return None if location is None else resolve(escape_header(location), response.url)
