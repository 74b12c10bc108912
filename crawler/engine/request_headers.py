"""The headers of a request: the crawl's, the request's own, the login, the cookies and Referer."""

import time
from base64 import b64encode
from collections.abc import Mapping, Sequence

from crawler.frontier.protocol import Access
from crawler.http.given_cookies import with_jar
from crawler.model.cookie import Cookie
from crawler.model.request import is_harmless_header
from crawler.model.session import SessionInfo
from crawler.options import Options


def headers_for(
    url: str,
    options: Options,
    access: Access,
    request_headers: Mapping[str, str] | None = None,
    jar: Sequence[Cookie] = (),
    referer: str | None = None,
    session: SessionInfo | None = None,
) -> dict[str, str]:
    """The request's own headers override its session's, and those override the crawl's.

    Only a seed's origin gets the secrets of the crawl or the session.
    """
    is_seed_origin = access.credentials is not None
    headers = {"Referer": referer} if referer and options.referer else {}
    headers |= _allowed(options.headers, is_seed_origin)
    if is_seed_origin and (login := access.credentials or options.auth):
        headers["Authorization"] = "Basic " + b64encode(login.encode("utf-8", "surrogateescape")).decode()
    if session:
        headers |= _allowed(session.headers, is_seed_origin)
    own = {name.title(): value for name, value in request_headers.items()} if request_headers else {}
    headers |= own
    if jar:
        cookies = headers.pop("Cookie", "")
        if "Cookie" in own:
            cookies = "; ".join(filter(None, (cookies, with_jar("", jar, url, time.time()))))
        else:
            cookies = with_jar(cookies, jar, url, time.time())
        if cookies:
            headers["Cookie"] = cookies
    return headers


def _allowed(headers: Mapping[str, str], is_seed_origin: bool) -> dict[str, str]:
    return {
        name.title(): value for name, value in headers.items() if is_seed_origin or is_harmless_header(name)
    }
