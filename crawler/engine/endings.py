"""What a response comes to: a parsed page, a redirect, a sitemap or a failure."""

from dataclasses import dataclass, field, replace

from crawler.engine.exchange import status_error
from crawler.errors import PageError
from crawler.frontier.entries import Kind, QueuedRequest, Role
from crawler.model.messages import Response
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.record import EndState, Record
from crawler.model.request import Request, hash64
from crawler.model.urls import canonical, origin_of, path_of, redirect_target, resolve, site_of, with_http
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.robots_txt import Robots
from crawler.parsing.sitemaps import Sitemap, may_be_sitemap, read_sitemap
from crawler.reasons import Reason
from crawler.spiders.spider import Spider, SpiderOutput

# No function can have this name, so a sitemap is never mistaken for a link to the same URL.
SITEMAP_PARSER = "(sitemap)"
# Endings that do not spend the page budget.
FREE_OF_BUDGET = ("redirect", "sitemap", "no_https")
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass
class Ending:
    outcome: EndState
    reason: str | None = None
    detail: str | None = None
    output: SpiderOutput = field(default_factory=SpiderOutput)
    # Requests that are not links: a redirect's target, sitemaps, or a seed to try over http.
    others: list[tuple[QueuedRequest, Kind]] = field(default_factory=list)
    location: str | None = None


def wants_body(entry: QueuedRequest, request: Request, spider: Spider, media_type: str) -> bool:
    return (
        entry.role in ("sitemap", "guess")
        or spider.wants(request, media_type)
        or _may_be_sitemap_seed(entry, request, media_type)
    )


def read_response(
    entry: QueuedRequest,
    response: Response,
    spider: Spider,
    options: Options,
    *,
    set_cookie: bool,
    fetched_at: float,
) -> Ending:
    """Raises PageError for a failure, whether or not it is worth retrying."""
    request, status = entry.request, response.status
    is_sitemap = entry.role in ("sitemap", "guess")
    if not 200 <= status < 300 and (is_sitemap or status not in options.parse_status):
        if status in _REDIRECTS:
            return _redirect(entry, response, options, set_cookie)
        raise status_error(response)
    if sitemap := _sitemap_in(entry, request, response, spider):
        return _from_sitemap(entry, sitemap, spider)
    if is_sitemap:
        raise PageError(Reason.BAD_SITEMAP, f"this {response.media_type} response is not a sitemap")
    if not response.downloaded:
        return Ending("done")
    seed = entry.seed or entry.url
    page = Page(
        response, options, depth=entry.depth, referrer=entry.referrer, seed=seed, fetched_at=fetched_at
    )
    output = spider.parse(request, page)
    return Ending("done", output.withheld[0] if output.withheld else None, output=output)


def failure(entry: QueuedRequest, error: PageError, spider: Spider, options: Options) -> Ending:
    if entry.role == "guess":
        return Ending("skipped", "no_sitemap", str(error))
    ending = Ending("failed", error.reason, error.detail or None)
    # A page that kills workers might do so from its error handler too.
    if entry.role != "sitemap" and error.reason != Reason.CRASHED:
        try:
            ending.output = spider.on_error(entry.request, error, options)
        except PageError as second:
            ending.detail = f"{error.detail or error.reason}; then on_error failed: {second.detail}"
    return ending


def over_http(entry: QueuedRequest) -> Ending:
    """A seed that was typed without a scheme, and does not answer over https."""
    url = resolve(with_http(entry.url)) or entry.url
    extras = entry.request.replace(scheme_was_guessed=False).extras()
    again = replace(entry, url=url, extras=extras, attempts=0, crashes=0)
    return Ending(
        "skipped", "no_https", "tried over http instead", others=[(again, "redirect")], location=url
    )


def sitemaps_of(seed: QueuedRequest, robots: Robots) -> list[tuple[QueuedRequest, Kind]]:
    """The sitemaps that robots.txt names for a seed's origin, or else the usual place for one."""
    origin = origin_of(seed.url)
    named = [url for written in robots.sitemaps if (url := resolve(written, f"{origin}/"))]
    if not named:
        return [(_sitemap_entry(seed, f"{origin}/sitemap.xml", "guess", None), "sitemap")]
    return [(_sitemap_entry(seed, url, "sitemap", f"{origin}/robots.txt"), "sitemap") for url in named]


def site_that_joins_scope(entry: QueuedRequest, ending: Ending) -> str | None:
    """A seed's redirect to a root or to its own path is a site that moved; any other may be a stranger's."""
    if entry.role != "seed" or not entry.chain:
        return None
    path, _, query = path_of(entry.url).partition("?")
    if query and ending.reason == Reason.REDIRECT:
        return None
    seed_path = path_of(entry.chain[0]).partition("?")[0]
    return site_of(entry.url) if path.rstrip("/") in ("", seed_path.rstrip("/")) else None


def record_of(
    entry: QueuedRequest, ending: Ending, attempts: int, fetched_at: float, response: Response | None = None
) -> Record:
    request = entry.request
    return Record(
        id=entry.id,
        url=entry.url,
        outcome=ending.outcome,
        reason=ending.reason,
        detail=ending.detail,
        status=response.status if response else None,
        depth=entry.depth,
        referrer=entry.referrer,
        parent=entry.parent,
        method=request.method,
        parser=request.parser,
        attempts=attempts,
        fetched_at=fetched_at,
        seconds=round(response.seconds, 4) if response else None,
        size=len(response.body) if response and response.downloaded else None,
        media_type=response.media_type if response else None,
        location=ending.location,
        request=replace(entry, attempts=0, crashes=0).encode() if ending.outcome == "failed" else None,
    )


def _redirect(entry: QueuedRequest, response: Response, options: Options, set_cookie: bool) -> Ending:
    status, target = response.status, redirect_target(response)
    if not target:
        raise PageError(
            Reason.BAD_REDIRECT, "the Location header is missing or not an http(s) URL", status=status
        )
    chain = (*entry.chain, entry.url)
    if len(chain) > options.max_redirects:
        raise PageError(
            Reason.TOO_MANY_REDIRECTS, f"more than {options.max_redirects} in a row", status=status
        )
    request = entry.request.redirected(target, status)
    set_cookie = set_cookie or entry.chain_set_cookie
    revisit_id = None
    if canonical(target) in map(canonical, chain):
        # A cookie, a session id in the URL or a new method may get another answer from the same page.
        if target in chain and not set_cookie and request.method == entry.request.method:
            raise PageError(Reason.REDIRECT_LOOP, f"it leads back to {target}", status=status)
        revisit_id = _revisit_id(entry.id)
    hop = replace(
        entry,
        url=target,
        extras=request.extras(),
        seed=entry.seed or entry.url,
        parent=entry.id,
        chain=chain,
        chain_set_cookie=set_cookie,
        revisit_id=revisit_id,
        attempts=0,
        crashes=0,
    )
    kind: Kind = "sitemap" if entry.role in ("sitemap", "guess") else "redirect"
    return Ending("done", "redirect", others=[(hop, kind)], location=target)


def _revisit_id(previous: int) -> int:
    return hash64(f"after {previous}".encode())


def _may_be_sitemap_seed(entry: QueuedRequest, request: Request, media_type: str) -> bool:
    if entry.role != "seed" or request.parser != DEFAULT_PARSER:
        return False
    return may_be_sitemap(media_type) or entry.url.endswith((".xml", ".xml.gz"))


def _sitemap_in(entry: QueuedRequest, request: Request, response: Response, spider: Spider) -> Sitemap | None:
    if entry.role in ("sitemap", "guess"):
        return read_sitemap(response.body, entry.url)
    if not response.downloaded or not _may_be_sitemap_seed(entry, request, response.media_type):
        return None
    sitemap = read_sitemap(response.body, entry.url)
    # A spider that starts from a feed or a text file means to parse it.
    return (
        sitemap if sitemap and (spider.source.kind == "site" or sitemap.kind in ("urlset", "index")) else None
    )


def _from_sitemap(entry: QueuedRequest, sitemap: Sitemap, spider: Spider) -> Ending:
    output = SpiderOutput()
    for url in sitemap.pages:
        (output.urls if spider.should_follow(url) else output.declined).append(url)
    others: list[tuple[QueuedRequest, Kind]] = [
        (_sitemap_entry(entry, url, "sitemap", entry.url), "sitemap") for url in sitemap.sitemaps
    ]
    return Ending("done", "sitemap", output=output, others=others)


def _sitemap_entry(parent: QueuedRequest, url: str, role: Role, referrer: str | None) -> QueuedRequest:
    seed = parent.seed or parent.url
    return QueuedRequest(
        url, {"parser": SITEMAP_PARSER}, "fetch", parent.depth, referrer, seed, parent.id, role=role
    )
