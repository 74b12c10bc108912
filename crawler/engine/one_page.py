"""Getting one page with no Redis, for trying selectors and parsers."""

import mimetypes
import time
from contextlib import closing
from pathlib import Path

from urllib3 import HTTPHeaderDict

from crawler.engine.exchange import crawl_headers, headers_for
from crawler.engine.robots_fetching import lacks_https
from crawler.errors import CrawleryError, PageError
from crawler.frontier.leases import Claim
from crawler.http.addresses import names_private_host
from crawler.http.cookies import read_cookie_file, received_cookies
from crawler.http.downloader import HttpDownloader
from crawler.http.media import media_type
from crawler.http.tls import read_ca_bundle
from crawler.model.cookie import Cookie
from crawler.model.messages import HttpRequest, Response
from crawler.model.urls import host_of, origin_of, redirect_target, with_http
from crawler.options import MB, Options
from crawler.reasons import Reason
from crawler.spiders.seeds import Seed


def read_file(path: Path, url: str, options: Options) -> Response:
    """A saved page, as if `url` had served it."""
    try:
        if path.stat().st_size > options.max_body_mb * MB:
            raise CrawleryError(f"{path} is larger than {options.max_body_mb:g} MB; raise --max-body-mb")
        body = path.read_bytes()
    except OSError as error:
        raise CrawleryError(f"cannot read {path}: {error.strerror}") from None
    # People save pages under any name, so a type that is not certain is taken for HTML.
    kind = mimetypes.guess_type(path)[0] or media_type(None, body)
    kind = "text/html" if kind == "text/plain" or path.suffix in (".php", ".asp", ".aspx", ".jsp") else kind
    return Response(url, 200, HTTPHeaderDict({"Content-Type": kind}), body, kind)


def fetch_page(seed: Seed, options: Options) -> Response:
    """Follows redirects, with a crawl's cookies, guards and limits, but no retries and no robots.txt."""
    ca_pem = read_ca_bundle(options.ca_bundle) if options.ca_bundle else None
    with closing(HttpDownloader(options, ca_pem)) as client:
        try:
            return _Session(seed, options, client).follow()
        except PageError as error:
            if seed.scheme_was_guessed and lacks_https(error):
                return fetch_page(Seed(with_http(seed.url), False, seed.credentials), options)
            raise CrawleryError(f"cannot fetch {seed.url}: {error}") from None


class _Session:
    def __init__(self, seed: Seed, options: Options, client: HttpDownloader) -> None:
        self._seed, self._options, self._client = seed, options, client
        self._jar = (
            {cookie.key: cookie for cookie in read_cookie_file(options.cookies)} if options.cookies else {}
        )

    def follow(self) -> Response:
        url = self._seed.url
        for _ in range(self._options.max_redirects + 1):
            claim = Claim("go", cookies=list(self._jar.values()), credentials=self._credentials(url))
            headers = headers_for(url, {}, self._options, claim)
            response, cookies = self._get(
                HttpRequest(url, "GET", headers, None, self._is_private(host_of(url)))
            )
            self._jar |= {cookie.key: cookie for cookie in cookies}
            if not (300 <= response.status < 400 and (target := redirect_target(response))):
                return response
            url = target
        raise PageError(Reason.TOO_MANY_REDIRECTS, f"more than {self._options.max_redirects} in a row")

    def _get(self, fetch: HttpRequest) -> tuple[Response, list[Cookie]]:
        if not self._options.render:
            response = self._client.fetch(fetch)
            return response, received_cookies(response, time.time())
        from crawler.browser.browser import Browser, Visit

        visit = Visit(
            cookies=list(self._jar.values()),
            headers_for=lambda url: crawl_headers(self._options, self._credentials(url)),
            allow_private=self._is_private,
        )
        with closing(Browser()) as browser:
            return browser.render(fetch, self._client, self._options, visit)

    def _credentials(self, url: str) -> str | None:
        own = origin_of(self._seed.url)
        is_own = origin_of(url) in (own, own.replace("http://", "https://", 1))
        return (self._seed.credentials or "") if is_own else None

    def _is_private(self, host: str) -> bool:
        return self._options.allow_private or (host == host_of(self._seed.url) and names_private_host(host))
