"""Applying a crawl's rules to the subrequests with which a rendered page loads its scripts and data."""

import time
from dataclasses import replace

from crawler.browser.subrequests import SubrequestRules
from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.fetch import download_of
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.request_headers import headers_for
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.http.cookies import cookie_site
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import host_of
from crawler.options import Options


def access_rules(frontier: Frontier, options: Options, page: HttpRequest) -> SubrequestRules:
    """The rules for any frontier: which origins get the crawl's secrets, and which hosts may be private."""
    return SubrequestRules(
        headers_for=lambda url: headers_for(url, options, frontier.access(url), session=page.session),
        allow_private=lambda url: options.allow_private or frontier.access(url).is_private_seed,
    )


def polite_rules(crawl: LoadedCrawl, lease: Lease, page: HttpRequest) -> SubrequestRules:
    """The rules in a worker, which add robots.txt and the hosts' limits."""
    extra_requests = ExtraRequests(crawl, lease)

    # The page's own connection is given back first, or its subrequests might wait for it for ever.
    def release_connection(_: HttpRequest, document: Response) -> None:
        download = download_of(document, time.time(), crawl.options)
        # A session's cookies stay out of the run's own jar.
        lease.end_fetch(feedback_from(replace(download, cookies=()) if page.session else download, page.jar))

    def leads_back(url: str) -> bool:
        queued = lease.peek()
        sites = {cookie_site(host_of(earlier)) for earlier in (queued.chain if queued else ())}
        return cookie_site(host_of(url)) in sites

    def before_form() -> None:
        # A login only borrows the lease, and its forms say nothing about that lease's request.
        if not page.is_login:
            lease.note_form_sent()

    return replace(
        access_rules(crawl.frontier, crawl.options, page),
        on_document=release_connection,
        may_fetch=lambda url: not extra_requests.forbidding_rule(url, page.jar, page.session),
        when_due=extra_requests.send_when_due,
        before_form=before_form,
        leads_back=leads_back,
        will_retry=_will_retry(page, lease.task.attempts, crawl.options),
    )


def _will_retry(page: HttpRequest, attempts: int, options: Options) -> bool:
    request = page.source
    if not request or page.is_login:
        return False
    if request.retries is not None:
        return attempts < request.retries
    return attempts < options.retries and not request.is_form
