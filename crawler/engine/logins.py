"""Keeping a crawl that has a login from logging out or changing the site."""

import re
from contextlib import suppress
from dataclasses import replace

from crawler.errors import PageError
from crawler.frontier.protocol import Claim
from crawler.model.download import Download
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request, is_harmless_header
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.recognising.action_links.links import command_of_url, judge_links, judge_url
from crawler.reasons import Reason
from crawler.spiders.spider import Spider, SpiderOutput

_PASSWORD_IN_QUERY = re.compile(r"[?&][^=&]*(pass|pwd)[^=&]*=[^&]", re.IGNORECASE)
# As in a link that a site sends by email.
_TOKEN_IN_QUERY = re.compile(r"[?&][^=&]*(token|key|auth|login|ticket|sess|sid)[^=&]*=[^&]", re.IGNORECASE)


def has_given_login(claim: Claim, options: Options) -> bool:
    """Whether the user has given the crawl a password, cookies or a header that could hold a secret."""
    has_secret_header = bool(options.header) and not all(map(_is_no_login, options.headers))
    has_password = options.auth or options.login or claim.access.credentials
    return bool(has_password or options.cookies or has_secret_header)


def may_log_in(queued: QueuedRequest) -> bool:
    """Whether the cookies may hold a login after this request. A site need not set a new one for that."""
    if "method" in queued.extras and queued.extras["method"] not in ("GET", "HEAD"):
        return True
    if queued.extras.get("act") or _PASSWORD_IN_QUERY.search(queued.url):
        return True
    return queued.role == "seed" and bool(_TOKEN_IN_QUERY.search(queued.url))


def without_action_links(
    output: SpiderOutput,
    claim: Claim,
    download: Download,
    page: Page | None,
    spider: Spider,
    options: Options,
) -> SpiderOutput:
    """A request that the spider has built itself, with `Request` or `page.submit`, is always kept."""
    if options.follow_action_links or not _is_logged_in(claim, download, spider, options):
        return output
    wanted = [*output.urls, *(request.url for request in output.requests if _is_link(request))]
    if not (wanted or options.audit):
        return output
    verdicts: dict[str, Reason | None] = {}
    # A spider that needs no tree must not fail because the markup is too complex for one.
    with suppress(PageError):
        verdicts = judge_links(page) if page else {}
    verdicts |= {url: judge_url(url, claim.queued.url) for url in wanted if url not in verdicts}
    actions = {url: reason for url, reason in verdicts.items() if reason}
    return replace(
        output,
        urls=[url for url in output.urls if url not in actions],
        requests=[one for one in output.requests if not (one.url in actions and _is_link(one))],
        action_links=actions,
        refused=[(url, actions[url]) for url in dict.fromkeys(wanted) if url in actions],
    )


def action_behind_redirect(
    target: str, claim: Claim, download: Download, spider: Spider, options: Options
) -> Reason | None:
    """The reason for not following a link's redirect. Tokens do not count, since a sign-on passes some on."""
    queued = claim.queued
    is_plain_link = queued.is_page and queued.chain_method == queued.request.method == "GET"
    if (
        options.follow_action_links
        or not is_plain_link
        or not _is_logged_in(claim, download, spider, options)
    ):
        return None
    # If the request's own URL is an action, the spider has made it on purpose.
    return None if command_of_url(queued.url) else command_of_url(target)


def _is_logged_in(claim: Claim, download: Download, spider: Spider, options: Options) -> bool:
    if has_given_login(claim, options) or spider.hooks.on_session or spider.hooks.on_request:
        return True
    queued = claim.queued
    if queued.extras.get("headers") and not all(map(_is_no_login, queued.extras["headers"])):
        return True
    has_cookies = bool(claim.jar or download.cookie_names)
    return has_cookies and (claim.may_have_logged_in or may_log_in(queued))


def _is_no_login(header: str) -> bool:
    return is_harmless_header(header) or header.lower() in ("referer", "origin")


def _is_link(request: Request) -> bool:
    return request.is_followed_link and request.method in ("GET", "HEAD")
