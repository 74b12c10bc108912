"""The pipeline's fetch step: build the HTTP request for a claim, and have a downloader answer it."""

import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import partial

from crawler.engine.sitemap_requests import may_give_sitemap
from crawler.errors import PageError
from crawler.frontier.protocol import Access, Claim
from crawler.http.cookies import cookie_header, received_cookies
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Downloader, HttpRequest, Response, Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import is_harmless_header
from crawler.options import Options
from crawler.reasons import Reason
from crawler.spiders.spider import Spider

_NO_HTTPS_REASONS = (Reason.CONNECTION, Reason.TLS, Reason.TIMEOUT, Reason.BAD_RESPONSE)


def fetch(claim: Claim, downloader: Downloader, spider: Spider, options: Options) -> Download:
    if claim.error:
        return Download(error=claim.error)
    queued, source = claim.queued, claim.queued.request
    request = HttpRequest(
        queued.url,
        source.method,
        headers_for(queued.url, options, claim.access, source.headers, claim.jar),
        source.body,
        allow_private=options.allow_private or claim.access.is_private_seed,
        wants=partial(_wants_body, claim, spider),
        source=source,
        render=queued.queue == "render",
        jar=claim.jar,
    )
    try:
        return download_of(downloader.fetch(request), claim.started_at)
    except PageError as error:
        return Download(error=Skipped(Reason.NO_HTTPS) if should_try_http(queued, error) else error)


def download_of(response: Response, now: float) -> Download:
    return Download(response, cookies=[*received_cookies(response, now), *response.browser_cookies])


def should_try_http(queued: QueuedRequest, error: PageError) -> bool:
    """Whether this is a seed that was typed without a scheme, and its site did not answer over https."""
    return queued.request.scheme_was_guessed and error.status is None and error.reason in _NO_HTTPS_REASONS


def headers_for(
    url: str,
    options: Options,
    access: Access,
    request_headers: Mapping[str, str] | None = None,
    jar: Sequence[Cookie] = (),
) -> dict[str, str]:
    """The crawl's headers, then the request's own, and the cookies. Only a seed's origin gets secrets."""
    is_seed_origin = access.credentials is not None
    headers = {
        name.title(): value
        for name, value in options.headers.items()
        if is_seed_origin or is_harmless_header(name)
    }
    if is_seed_origin and (login := access.credentials or options.auth):
        headers["Authorization"] = "Basic " + b64encode(login.encode("utf-8", "surrogateescape")).decode()
    if request_headers:
        headers |= {name.title(): value for name, value in request_headers.items()}
    if jar and (cookies := cookie_header(jar, url, time.time())):
        headers["Cookie"] = f"{headers['Cookie']}; {cookies}" if "Cookie" in headers else cookies
    return headers


def _wants_body(claim: Claim, spider: Spider, media_type: str) -> bool:
    queued = claim.queued
    if claim.refusal:
        return False
    return spider.wants(queued.request, media_type) or may_give_sitemap(queued, media_type)
