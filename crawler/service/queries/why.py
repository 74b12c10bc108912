"""What became of a URL, and which pages led to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crawler.engine import run_hooks
from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.redis import robots_cache, runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.search import find_unfinished
from crawler.model.record import Record
from crawler.model.urls import origin_of, with_http
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.service.stored import store_to_read
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.store import queries
from crawler.store.store import Store

_MAX_ANCESTORS = 1000


@dataclass(frozen=True)
class Explanation:
    url: str
    # "done", "failed", "skipped", "not followed", "never seen", or where in the frontier it is.
    state: str
    # For a URL that was never seen, this is why a link to it would not be followed, if it would not.
    reason: str | None = None
    attempts: int = 0
    # The page that led to it, the one that led to that, and so on. None for a seed.
    path: list[Record] | None = field(default_factory=list)
    # Once it has ended: its record, and a feature's own account of it.
    record: Record | None = None
    account: str | None = None
    # If it was never seen: the rule of robots.txt that would forbid it, and whether the run has a Bloom
    # filter, which may have passed over a link to it.
    robots_rule: str | None = None
    may_have_been_passed_over: bool = False

    def to_dict(self) -> dict[str, Any]:
        path = None if self.path is None else [record.exported() for record in self.path]
        return vars(self) | {"path": path, "record": self.record and self.record.exported()}


def why(cluster: Cluster, name: str, url: str) -> list[Explanation]:
    """An explanation for each of the latest run's requests for this URL."""
    seed, run = typed_seed(url), cluster.find(name)
    # A hash route is a part of the URL only where the request was rendered.
    routed = seed.routed(True).url
    for typed in [routed] if run.config.options.renders else dict.fromkeys([routed, seed.url]):
        urls = [typed, with_http(typed)] if seed.scheme_was_guessed else [typed]
        if found := [one for url in urls for one in _if_seen(cluster, run, url)]:
            return found
    return [_unseen(cluster, run, typed)]


def _if_seen(cluster: Cluster, run: Run, url: str) -> Iterator[Explanation]:
    # A request moves from the frontier to the result store when it ends. Looking in the frontier first
    # means that one which ends between the two lookups is still found.
    unfinished = find_unfinished(cluster.redis, run, url, cluster.blocks_of(run).read)
    store, identity = store_to_read(cluster, run), run.config.identity_rules
    if unfinished:
        state, request = unfinished
        yield Explanation(url, state, None, request.attempts, _path(store, run, request.parent))
    elif records := queries.records_of(store, run.id, url, identity):
        for record in records:
            account = next(
                filter(None, (hooks.explain(record) for hooks in run_hooks.of_all_features())), None
            )
            path = _path(store, run, record.parent)
            yield Explanation(
                record.url, record.outcome, record.reason, record.attempts, path, record, account
            )
    elif refusal := queries.refusal_of(store, run.id, url, identity):
        reason, referrer = refusal
        referring = queries.records_of(store, run.id, referrer, identity) if referrer else []
        yield Explanation(
            url, "not followed", reason, path=_path(store, run, referring[0].id if referring else None)
        )


def _path(store: Store, run: Run, parent_id: int | None) -> list[Record] | None:
    if parent_id is None:
        return None
    path: list[Record] = []
    while parent_id is not None and len(path) < _MAX_ANCESTORS:
        if not (record := queries.record_by_id(store, run.id, parent_id)):
            break
        path.append(record)
        parent_id = record.parent
    return path


def _unseen(cluster: Cluster, run: Run, url: str) -> Explanation:
    options, origin = run.config.options, origin_of(url)
    discovery = Discovery(options)
    reason = discovery.refusal(url)
    if not reason and discovery.needed_site(url) and not runs.in_scope(cluster.redis, run, scope_names(url)):
        reason = Reason.OUT_OF_SCOPE
    requester = robots_cache.Requester.of(cluster.redis, run, origin)
    cached = None if options.ignore_robots else robots_cache.stored(cluster.redis, origin, requester)
    rule = Robots.parse(cached[0], options.user_agent).forbidding_rule(url) if cached else None
    return Explanation(
        url, "never seen", reason, robots_rule=rule, may_have_been_passed_over=options.dedup == "bloom"
    )
