from collections.abc import Iterator
from typing import Annotated

from typer import Argument

from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stdout
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.redis import robots_cache, runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.search import find_unfinished
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.model.urls import origin_of, with_http
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.store import queries
from crawler.store.store import Store
from crawler.traps.messages import describe_trap
from crawler.wording import pluralize

_WHY_NOT_FOLLOWED: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "out of scope; --allow-domain widens it",
    Reason.TOO_DEEP: "too deep for --max-depth",
    Reason.EXCLUDED: "it matches --exclude",
    Reason.NOT_INCLUDED: "it matches no --include",
    Reason.DECLINED: "the spider declined it, as by should_follow or allowed_domains",
    Reason.HOST_FULL: "its host had reached --max-pages-per-host",
    Reason.DOMAIN_FULL: "its domain had reached --max-pages-per-domain",
    Reason.QUEUE_FULL: "the queue had reached --max-queued",
    Reason.URL_TOO_LONG: "it is longer than --max-url-length",
    Reason.REPEATING_PATH: "it repeats itself, as in a crawler trap",
    Reason.LOGS_OUT: "it would end the crawl's login; --follow-action-links allows that",
    Reason.CHANGES_SITE: "with the crawl's login, it may change the site; --follow-action-links allows that",
}
_MAX_ANCESTORS = 1000


def why(settings: Settings, name: CrawlName, url: Annotated[str, Argument(metavar="URL")]) -> None:
    seed = typed_seed(url)
    with Cluster(settings) as cluster:
        print_stdout("\n".join(explain(cluster, cluster.find(name), seed)))


def explain(cluster: Cluster, run: Run, seed: Request) -> list[str]:
    # A hash route is a part of the URL only where the request was rendered.
    routed = seed.routed(True).url
    for typed in [routed] if run.config.options.renders else dict.fromkeys([routed, seed.url]):
        urls = [typed, with_http(typed)] if seed.scheme_was_guessed else [typed]
        if lines := [line for url in urls for line in _explain_if_seen(cluster, run, url)]:
            return lines
    return list(_explain_unseen(cluster, run, typed))


def _explain_if_seen(cluster: Cluster, run: Run, url: str) -> Iterator[str]:
    # A request moves from the frontier to the result store when it ends. Looking in the frontier first
    # means that one which ends between the two lookups is still found.
    unfinished = find_unfinished(cluster.redis, run, url, cluster.blocks_of(run).read)
    store, identity = cluster.store_to_read(run), run.config.identity_rules
    if unfinished:
        state, request = unfinished
        attempts = f" after {pluralize(request.attempts, 'attempt')}" if request.attempts else ""
        yield f"{url}: {state}{attempts}"
        yield from _path_to_seed(store, run, request.parent)
    elif records := queries.records_of(store, run.id, url, identity):
        for record in records:
            yield f"{record.url}: {_describe_outcome(record)}"
            yield from _path_to_seed(store, run, record.parent)
    elif refusal := queries.refusal_of(store, run.id, url, identity):
        reason, referrer = refusal
        referrer_records = queries.records_of(store, run.id, referrer, identity) if referrer else []
        yield f"{url}: not followed ({reason}): {_WHY_NOT_FOLLOWED.get(reason, reason)}"
        yield from _path_to_seed(store, run, referrer_records[0].id if referrer_records else None)


def _describe_outcome(record: Record) -> str:
    if record.reason == Reason.ROBOTS:
        return (
            f'skipped (robots): forbidden by the rule "{record.detail}" in {origin_of(record.url)}/robots.txt'
        )
    if record.reason == Reason.TRAP and record.detail:
        return f"skipped (trap): {describe_trap(record.detail, record.url, was_skipped=True)}"
    text = record.outcome + (f" ({record.reason})" if record.reason else "")
    text += f", status {record.status}" if record.status else ""
    text += f", leading to {record.location}" if record.location else ""
    text += f", after {record.attempts} attempts" if record.attempts > 1 else ""
    text += f", for {record.parser}()" if record.parser.isidentifier() and record.parser != "parse" else ""
    text += f", in session {record.session}" if record.session else ""
    text += f", through {record.proxy}" if record.proxy else ""
    text += f", saved as {record.file}" if record.file else ""
    return text + (f": {record.detail}".replace("\n", "\n      ") if record.detail else "")


def _path_to_seed(store: Store, run: Run, parent_id: int | None) -> Iterator[str]:
    """A line for the page that led to the request, one for the page that led to that one, and so on."""
    if parent_id is None:
        yield "  it is a seed"
    for _ in range(_MAX_ANCESTORS):
        if parent_id is None or not (record := queries.record_by_id(store, run.id, parent_id)):
            return
        how = "redirected from" if record.location else "found on"
        yield f"  {how} {record.url}" + (", a seed" if record.parent is None else "")
        parent_id = record.parent


def _explain_unseen(cluster: Cluster, run: Run, url: str) -> Iterator[str]:
    """Say that the URL was never seen, and what would keep it from being fetched if a page linked to it."""
    yield f"{url}: never seen; no page crawled so far links to it"
    options = run.config.options
    discovery = Discovery(options)
    site = discovery.needed_site(url)
    reason = discovery.refusal(url)
    if not reason and site and not runs.in_scope(cluster.redis, run, scope_names(url)):
        reason = Reason.OUT_OF_SCOPE
    if reason:
        yield f"  a link to it would not be followed: {_WHY_NOT_FOLLOWED[reason]}"
    requester = robots_cache.Requester.of(cluster.redis, run, origin_of(url))
    cached = None if options.ignore_robots else robots_cache.stored(cluster.redis, origin_of(url), requester)
    if cached and (rule := Robots.parse(cached[0], options.user_agent).forbidding_rule(url)):
        yield f'  robots.txt would forbid it by the rule "{rule}"'
    if options.dedup == "bloom":
        yield "  --dedup bloom may also have passed over a link to it"
