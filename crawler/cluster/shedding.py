"""Skipping the queued requests that a user no longer wants."""

import re
from collections.abc import Iterable
from contextlib import suppress

from crawler.cluster.cluster import Cluster
from crawler.engine.drain import Drainer
from crawler.engine.spilling.shedding import Verdict, shed
from crawler.errors import UsageError
from crawler.frontier.discovery import Discovery
from crawler.frontier.redis import search
from crawler.frontier.redis.runs import Run
from crawler.model.record import StoreError
from crawler.options import Options
from crawler.reasons import Reason


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(
            f"--drop-matching is {pattern!r}, but must be a regular expression ({error})"
        ) from None


def drop_matching(cluster: Cluster, run: Run, pattern: re.Pattern[str], host: str | None) -> int:
    """Returns how many requests were skipped."""
    hosts = [host] if host else search.queued_hosts(cluster.redis, run.id)
    return _shed(cluster, run, hosts, lambda queued: Reason.DROPPED if pattern.search(queued.url) else None)


def drop_host(cluster: Cluster, run: Run, host: str) -> int:
    return _shed(cluster, run, [host], lambda _: Reason.HOST_DROPPED)


def apply_changed_scope(cluster: Cluster, run: Run, old: Options) -> int:
    """Skip what --exclude, --include or --max-depth no longer accept, if one has changed since `old`."""
    new = run.config.options
    if (new.exclude, new.include, new.max_depth) == (old.exclude, old.include, old.max_depth):
        return 0
    # Without the store, the workers skip each of these requests when its turn comes.
    with suppress(StoreError):
        return _shed(cluster, run, search.queued_hosts(cluster.redis, run.id), Discovery(new).queued_refusal)
    return 0


def _shed(cluster: Cluster, run: Run, hosts: Iterable[str], verdict: Verdict) -> int:
    drainer = Drainer(cluster.redis, store=cluster.store_of(run))
    return shed(cluster.blocks_of(run), hosts, verdict, lambda: drainer.flush(run.id))
