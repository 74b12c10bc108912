"""What `crawlery why` prints: what became of a URL, and the pages that led to it."""

from collections.abc import Iterator

from crawler.cli.terminal import count
from crawler.cluster.cluster import Cluster
from crawler.frontier import robots_cache, runs
from crawler.frontier.discovery import Discovery
from crawler.frontier.runs import Run
from crawler.frontier.search import find_unfinished
from crawler.model.record import Record
from crawler.model.urls import origin_of, with_http
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason
from crawler.spiders.seeds import Seed
from crawler.store import queries
from crawler.store.store import Store

_REFUSALS = {
    "out_of_scope": "out of scope; --allow-domain widens it",
    "too_deep": "too deep for --max-depth",
    "excluded": "it matches --exclude",
    "not_included": "it matches no --include",
    "declined": "the spider's should_follow declined it",
    "host_full": "its host had reached --max-pages-per-host",
    "queue_full": "the queue had reached --max-queued",
    "url_too_long": "it is longer than --max-url-length",
    "repeating_path": "its path repeats itself, as in a crawler trap",
}
_LONGEST_CHAIN = 1000


def explain(cluster: Cluster, run: Run, seed: Seed) -> list[str]:
    urls = [seed.url, with_http(seed.url)] if seed.scheme_was_guessed else [seed.url]
    lines = [line for url in urls for line in _known_fate(cluster, run, url)]
    return lines or [
        f"{seed.url}: never seen; no page crawled so far links to it",
        *_outlook(cluster, run, seed.url),
    ]


def _known_fate(cluster: Cluster, run: Run, url: str) -> list[str]:
    # In this order, a request that ends meanwhile is found in one place or the other.
    unfinished = find_unfinished(cluster.redis, run.id, url)
    store = cluster.flush(run)
    if unfinished:
        state, entry = unfinished
        tries = f" after {count(entry.attempts, 'attempt')}" if entry.attempts else ""
        return [f"{url}: {state}{tries}", *_chain(store, run, entry.parent)]
    if records := queries.records_of(store, run.id, url):
        return [line for r in records for line in (f"{r.url}: {_outcome(r)}", *_chain(store, run, r.parent))]
    if refusal := queries.refusal_of(store, run.id, url):
        reason, referrer = refusal
        pages = queries.records_of(store, run.id, referrer) if referrer else []
        said = f"{url}: not followed ({reason}): {_REFUSALS.get(reason, reason)}"
        return [said, *_chain(store, run, pages[0].id if pages else None)]
    return []


def _outcome(record: Record) -> str:
    if record.reason == Reason.ROBOTS:
        return (
            f'skipped (robots): forbidden by the rule "{record.detail}" in {origin_of(record.url)}/robots.txt'
        )
    said = record.outcome + (f" ({record.reason})" if record.reason else "")
    said += f", status {record.status}" if record.status else ""
    said += f", leading to {record.location}" if record.location else ""
    said += f", after {record.attempts} attempts" if record.attempts > 1 else ""
    said += f", for {record.parser}()" if record.parser.isidentifier() and record.parser != "parse" else ""
    return said + (f": {record.detail}".replace("\n", "\n      ") if record.detail else "")


def _chain(store: Store, run: Run, parent: int | None) -> Iterator[str]:
    if parent is None:
        yield "  it is a seed"
    for _ in range(_LONGEST_CHAIN):
        if parent is None or not (record := queries.record_by_id(store, run.id, parent)):
            return
        how = "redirected from" if record.location else "found on"
        yield f"  {how} {record.url}" + (", a seed" if record.parent is None else "")
        parent = record.parent


def _outlook(cluster: Cluster, run: Run, url: str) -> Iterator[str]:
    """What would stop the URL, were it found."""
    options = run.config.options
    discovery = Discovery(options)
    site = discovery.needed_site(url)
    reason = discovery.refusal(url) or (
        site and not runs.in_scope(cluster.redis, run, site) and "out_of_scope"
    )
    if reason:
        yield f"  a link to it would not be followed: {_REFUSALS[reason]}"
    stored = None if options.ignore_robots else robots_cache.stored(cluster.redis, origin_of(url))
    if stored and (rule := Robots.parse(stored[0], options.user_agent).forbidding_rule(url)):
        yield f'  robots.txt would forbid it by the rule "{rule}"'
    if options.dedup == "bloom":
        yield "  --dedup bloom may also have passed over a link to it"
