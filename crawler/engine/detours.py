"""Detours: redirects to a URL that renews a session or checks cookies, and then leads back to the page.

That URL is called the gate. Most gates lead back with a redirect, and need nothing from this module. Some use
a refresh. Others remember only one page for each session, so when several requests pass at once, all but one
are led to the wrong page.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from crawler.engine.redirects import PERMANENT_STATUSES
from crawler.http.media import is_html, is_xml
from crawler.model.download import Download, Response
from crawler.model.queued_request import QueuedRequest, hop_id_after
from crawler.model.urls import host_of, origin_of, path_of
from crawler.options import Options
from crawler.parsing.links.anchors import link_target, refresh_url
from crawler.parsing.page import Page

# A page that waits longer than five seconds is meant to be read.
_SHORT_DELAY = re.compile(r"\s*[0-5](?!\d)")
# This rules out most pages without parsing them. It is searched for in lower case.
_REFRESH_ATTRIBUTE = re.compile(rb"""http-equiv\s*+=\s*+["']?refresh""")


def may_lead_back(queued: QueuedRequest, media_type: str) -> bool:
    """Whether an unwanted page is worth reading for a refresh, since its query names the chain's start."""
    if not (queued.chain and _is_plain_get(queued) and _may_be_page(media_type)):
        return False
    first, query = queued.chain[0], queued.url.partition("?")[2]
    return host_of(first) in query or _names_page(query, first)


def refresh_as_redirect(queued: QueuedRequest, download: Download, options: Options) -> Response | None:
    """Turn a refresh into a redirect, if a cookie was set and it leads back to a URL of its own chain.

    As a link, that URL would be dropped as seen. A page that refreshes a second time is parsed as usual.
    """
    response = download.response
    if not (response and (queued.chain_set_cookie or download.cookie_names) and _is_plain_get(queued)):
        return None
    for target in quick_refresh_targets(response, options):
        if (*queued.chain, queued.url).count(target) == 1 and queued.url not in queued.chain:
            headers = response.headers.copy()
            headers["Location"] = target
            return replace(response, status=302, headers=headers)
    return None


def quick_refresh_targets(response: Response, options: Options) -> Iterator[str]:
    """Where each quick refresh leads. One that names no URL loads the same page again."""
    if _SHORT_DELAY.match(response.headers.get("Refresh", "")):
        yield refresh_url(response.headers, response.url) or response.url
    if not (_may_be_page(response.media_type) and _REFRESH_ATTRIBUTE.search(response.body.lower())):
        return
    page = Page(response, options)
    for meta in page.tree.css('meta[http-equiv="refresh" i]') if page.is_html else ():
        target = link_target(meta)
        url = page.resolve(target) if target else response.url
        if url and _SHORT_DELAY.match(meta.attrs.sget("content")):
            yield url


def second_try(gate: QueuedRequest, status: int, hop: QueuedRequest) -> QueuedRequest | None:
    """The chain's first request again, if this redirect may be a gate that has lost track of it.

    The frontier accepts it only if the gate leads to a page that another request has asked for.
    """
    if not gate.chain_id or status in PERMANENT_STATUSES or not _is_plain_get(gate):
        return None
    first = gate.chain[0]
    # The chain has been back to its first URL, or is a second try itself.
    if first in (*hop.chain[1:], hop.url):
        return None
    # A gate whose URL names the page cannot mistake it for another.
    if _names_page(path_of(gate.url), first):
        return None
    new_id = hop_id_after(hop.id)
    return replace(hop, url=first, chain=(first,), chain_set_cookie=True, hop_id=new_id, chain_id=new_id)


def _names_page(part_of_url: str, page_url: str) -> bool:
    """Whether the page's path is in it, as in "/login?next=%2Fcart"."""
    if path := unquote(path_of(page_url)).rstrip("/"):
        pattern = rf"{re.escape(path)}(?![\w-])"
    else:
        # Every URL holds a "/", so a home page counts only as the whole value of a parameter.
        pattern = rf"=(?:/|{re.escape(origin_of(page_url))}/?)(?![^&])"
    return bool(re.search(pattern, unquote(part_of_url)))


def _may_be_page(media_type: str) -> bool:
    return is_html(media_type) or is_xml(media_type)


def _is_plain_get(queued: QueuedRequest) -> bool:
    return queued.chain_method == queued.request.method == "GET" and not queued.is_sitemap
