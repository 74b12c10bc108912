"""Which requests are for sitemaps, and which further requests a sitemap or a robots.txt leads to."""

from collections.abc import Sequence
from dataclasses import replace

from crawler.errors import PageError
from crawler.http.media import is_html
from crawler.model.download import Response
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.queued_request import QueuedRequest, Role
from crawler.model.request import Request
from crawler.model.urls import origin_of, path_of, resolve, site_of
from crawler.parsing.sitemaps import Sitemap, may_be_sitemap, read_sitemap
from crawler.reasons import Reason
from crawler.spiders.spider import Spider, SpiderOutput

# No function can have this name, so a sitemap and a link to the same URL have different fingerprints.
_SITEMAP_PARSER = "(sitemap)"
_ANSWERS_TO_UNKNOWN_URLS = (
    Reason.BAD_SITEMAP,
    Reason.BAD_REDIRECT,
    Reason.REDIRECT_LOOP,
    Reason.TOO_MANY_REDIRECTS,
)


def may_give_sitemap(queued: QueuedRequest, media_type: str) -> bool:
    """Whether the request is for a sitemap, or its response may turn out to be one."""
    if queued.role == "listed":
        # Sitemaps also list large downloads, so a vague type is not reason enough to read the body.
        is_xml = media_type.endswith("/xml") or _has_xml_extension(queued.url)
        return is_xml or (
            "sitemap" in queued.url.lower() and (may_be_sitemap(media_type) or is_html(media_type))
        )
    if queued.role != "seed":
        return queued.is_sitemap
    looks_like_one = may_be_sitemap(media_type) or _has_xml_extension(queued.url)
    return looks_like_one and queued.request.parser == DEFAULT_PARSER


def sitemap_in(queued: QueuedRequest, response: Response, spider: Spider) -> Sitemap | None:
    """The sitemap that a response holds, or None if the response is a page for the spider."""
    if not may_give_sitemap(queued, response.media_type):
        return None
    sitemap = read_sitemap(response.body, queued.url)
    if not queued.is_sitemap:
        kinds = ("urlset", "index") if queued.role == "listed" else spider.seed_sitemap_kinds
        return sitemap if sitemap and sitemap.kind in kinds else None
    if not sitemap:
        raise PageError(Reason.BAD_SITEMAP, f"this {response.media_type} response is not a sitemap")
    return _with_own_xml_as_sitemaps(sitemap, queued.url) if _is_hosted_elsewhere(queued) else sitemap


def _is_hosted_elsewhere(sitemap: QueuedRequest) -> bool:
    named_in = sitemap.referrer
    return bool(named_in and path_of(named_in) == "/robots.txt" and site_of(named_in) != site_of(sitemap.url))


def _with_own_xml_as_sitemaps(sitemap: Sitemap, url: str) -> Sitemap:
    """As pages, the XML files of the sitemap's own host would be out of scope, and never read."""
    own = dict.fromkeys(
        page for page in sitemap.pages if _has_xml_extension(page) and site_of(page) == site_of(url)
    )
    pages = [page for page in sitemap.pages if page not in own]
    return replace(sitemap, pages=pages, sitemaps=[*sitemap.sitemaps, *own])


def _has_xml_extension(url: str) -> bool:
    return url.endswith((".xml", ".xml.gz"))


def shows_absence(error: PageError) -> bool:
    """Whether this failure of /sitemap.xml says that the site has none. Any other may hide a real one.

    Sites answer an unknown URL in many ways: with any 4xx, with their home page, or with a broken redirect.
    """
    is_refused = not error.retryable and 400 <= (error.status or 0) < 500
    return is_refused or error.reason in _ANSWERS_TO_UNKNOWN_URLS


def listed_pages(sitemap: Sitemap, spider: Spider) -> SpiderOutput:
    urls: list[str] = []
    declined: list[str] = []
    for url in sitemap.pages:
        (urls if spider.should_follow(url) else declined).append(url)
    output = SpiderOutput(declined=declined, is_from_sitemap=True, added_depth=spider.depth_of_listed_pages)
    if settings := spider.settings_of(DEFAULT_PARSER):
        requests = [Request.from_fields(url=url, is_followed_link=True).replace(**settings) for url in urls]
        return replace(output, requests=requests)
    return replace(output, urls=urls)


def listed_sitemaps(queued: QueuedRequest, sitemap: Sitemap) -> list[QueuedRequest]:
    return [_sitemap_request(queued, url, "sitemap", queued.url) for url in sitemap.sitemaps]


def seed_sitemaps(seed: QueuedRequest, named_in_robots: Sequence[str]) -> list[QueuedRequest]:
    """The sitemaps that robots.txt names for a seed's origin, or else the usual place for one."""
    origin = origin_of(seed.url)
    urls = [url for written in named_in_robots if (url := resolve(written, f"{origin}/"))]
    if not urls:
        return [_sitemap_request(seed, f"{origin}/sitemap.xml", "guess", None)]
    return [_sitemap_request(seed, url, "sitemap", f"{origin}/robots.txt") for url in urls]


def _sitemap_request(parent: QueuedRequest, url: str, role: Role, referrer: str | None) -> QueuedRequest:
    return QueuedRequest(
        url,
        {"parser": _SITEMAP_PARSER},
        depth=parent.sitemap_depth,
        referrer=referrer,
        seed=parent.seed or parent.url,
        parent=parent.id,
        role=role,
    )
