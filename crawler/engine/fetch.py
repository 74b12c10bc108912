"""The pipeline's fetch step: build the HTTP request for a claim, and have a downloader answer it."""

from functools import partial

from crawler.engine.detours import may_lead_back
from crawler.engine.request_headers import headers_for
from crawler.engine.sitemap_requests import may_give_sitemap
from crawler.engine.spider_hooks import apply_on_request
from crawler.errors import PageError
from crawler.frontier.protocol import Claim
from crawler.http.cookie_jar import dispensable_first
from crawler.http.cookies import received_cookies
from crawler.http.given_cookies import replacement_markers
from crawler.model.download import Download, Downloader, HttpRequest, Response, Skipped
from crawler.model.file_links import ASSET_PARSER
from crawler.model.queued_request import QueuedRequest
from crawler.model.rendering import NO_ACTIONS, Actions
from crawler.model.request import Request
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
        headers_for(
            queued.url, options, claim.access, source.headers, claim.jar, queued.referer_header, claim.session
        ),
        source.body,
        allow_private=options.allow_private or claim.access.is_private_seed,
        wants=partial(wants_body, claim, spider, options),
        source=source,
        render=queued.is_rendered,
        actions=_actions(source, spider, options) if queued.is_rendered else NO_ACTIONS,
        jar=dispensable_first(claim.jar, claim.started_at) if queued.is_rendered else claim.jar,
        session=claim.session,
    )
    try:
        response = downloader.fetch(apply_on_request(request, claim, spider))
        return download_of(response, claim.started_at, options)
    except PageError as error:
        return Download(error=Skipped(Reason.NO_HTTPS) if should_try_http(queued, error) else error)


def download_of(response: Response, now: float, options: Options) -> Download:
    if options.ignore_cookies:
        return Download(response)
    cookies = [*received_cookies(response, now), *response.browser_cookies]
    return Download(response, cookies=cookies + replacement_markers(cookies, options))


def should_try_http(queued: QueuedRequest, error: PageError) -> bool:
    """Whether this is a seed that was typed without a scheme, and its site did not answer over https."""
    return queued.request.scheme_was_guessed and error.status is None and error.reason in _NO_HTTPS_REASONS


def _actions(request: Request, spider: Spider, options: Options) -> Actions:
    """A request's own settings win over the crawl's."""
    return Actions(
        partial(spider.hooks.act, request.act) if request.act and spider.hooks.act else None,
        options.scroll if request.scroll is None else request.scroll,
        options.click if request.click is None else request.click,
        options.screenshot if request.screenshot is None else request.screenshot,
    )


def wants_body(claim: Claim, spider: Spider, options: Options, media_type: str) -> bool:
    queued = claim.queued
    if claim.refusal:
        return may_lead_back(queued, media_type)
    if queued.extras.get("parser") == ASSET_PARSER:
        return False
    return (
        queued.is_file
        or spider.wants(queued.request, media_type, options)
        or may_give_sitemap(queued, media_type)
    )
