"""Running a spider's on_request and on_response, on either side of a download."""

from dataclasses import replace

from crawler.errors import PageError
from crawler.frontier.protocol import Claim
from crawler.model.download import Download, HttpRequest, Response
from crawler.model.request import Request
from crawler.model.urls import origin_of
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.spider import Spider


def apply_on_request(request: HttpRequest, claim: Claim, spider: Spider) -> HttpRequest:
    """The request with the headers and the body that on_request gives it. Raises PageError."""
    if not spider.hooks.on_request or _is_led_elsewhere(claim):
        return request
    changed = spider.hooks.on_request(claim.queued.request.with_headers(request.headers))
    if changed is None:
        return request
    if not isinstance(changed, Request):
        detail = f"on_request gave a value of type {type(changed).__name__}; return request.replace(...)"
        raise PageError(Reason.PARSER_ERROR, detail)
    if changed.url != request.url:
        # Scope, robots.txt and the host's rate have all been checked for the URL as it was.
        detail = "on_request may change the headers and the body, but not the URL; change that in the parser"
        raise PageError(Reason.PARSER_ERROR, detail)
    return replace(request, method=changed.method, headers=changed.headers, body=changed.body)


def _is_led_elsewhere(claim: Claim) -> bool:
    """Whether a redirect or a file leads to an origin that is no seed's. That must not get a secret."""
    queued = claim.queued
    has_moved = bool(queued.chain) and origin_of(queued.chain[0]) != origin_of(queued.url)
    return (has_moved or queued.is_file) and claim.access.credentials is None


def apply_on_response(claim: Claim, download: Download, spider: Spider, options: Options) -> Download:
    """The download, with the error that on_response raised, if any."""
    if spider.hooks.on_response and download.response:
        try:
            spider.hooks.on_response(page_of(claim, download.response, options))
        except PageError as error:
            return replace(download, error=error)
    return download


def page_of(claim: Claim, response: Response, options: Options) -> Page:
    queued = claim.queued
    return Page(
        response,
        options,
        depth=queued.depth,
        referrer=queued.referrer,
        seed=queued.seed or queued.url,
        fetched_at=claim.started_at,
    )
