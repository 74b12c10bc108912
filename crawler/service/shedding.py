"""Skipping the queued requests that a user no longer wants."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from crawler.engine.spilling.shedding import SkipReason, shed
from crawler.engine.worker.drain import Drainer
from crawler.frontier.discovery import Discovery
from crawler.frontier.redis import search
from crawler.frontier.redis.runs import Run
from crawler.model.patterns import Pattern
from crawler.model.record import StoreError
from crawler.options import Options
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.wording import pluralize

log = logging.getLogger(__name__)


def drop_matching(cluster: Cluster, run: Run, pattern: Pattern, host: str | None) -> int:
    """Returns how many requests were skipped."""
    hosts = [host] if host else search.queued_hosts(cluster.redis, run.id)
    return _shed(cluster, run, hosts, lambda queued: Reason.DROPPED if pattern.search(queued.url) else None)


def drop_host(cluster: Cluster, run: Run, host: str) -> int:
    return _shed(cluster, run, [host], lambda _: Reason.HOST_DROPPED)


def apply_changed_scope(cluster: Cluster, run: Run, old: Options) -> None:
    """Skip what --exclude, --include or --max-depth no longer accept, if one has changed since `old`."""
    new = run.config.options
    if (new.exclude, new.include, new.max_depth) == (old.exclude, old.include, old.max_depth):
        return
    # Without the store, the workers skip each of these requests when its turn comes.
    with suppress(StoreError):
        hosts = search.queued_hosts(cluster.redis, run.id)
        if skipped := _shed(cluster, run, hosts, Discovery(new).queued_refusal):
            requests = pluralize(skipped, "queued request")
            log.warning("Skipped %s that --exclude, --include or --max-depth no longer accept", requests)


def _shed(cluster: Cluster, run: Run, hosts: Iterable[str], skip_reason: SkipReason) -> int:
    drainer = Drainer(cluster.redis, store=cluster.store_of(run))
    return shed(cluster.blocks_of(run), hosts, skip_reason, lambda: drainer.flush(run.id))
