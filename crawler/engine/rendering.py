"""Applying a crawl's rules to the subrequests with which a rendered page loads its scripts and data."""

import time
from dataclasses import replace

from crawler.browser.subrequests import SubrequestRules
from crawler.engine.crawls import LoadedCrawl
from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.fetch import download_of
from crawler.engine.request_headers import headers_for
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.model.download import HttpRequest, Response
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

    return replace(
        access_rules(crawl.frontier, crawl.options, page),
        on_document=release_connection,
        may_fetch=lambda url: not extra_requests.forbidding_rule(url, page.jar, page.session),
        when_due=extra_requests.send_when_due,
    )
