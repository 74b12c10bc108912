"""The lines of a summary and of `status` about traps, and about the URL patterns that fill the queue."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from crawler.cluster.cluster import Cluster
from crawler.frontier.redis import search
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import StoreError
from crawler.reasons import Reason
from crawler.traps.messages import commonest_patterns, describe_trap
from crawler.traps.redis_store import TrapStore

_MAX_PATTERNS = 5
_SAMPLED_REQUESTS = 5000


def traps_of(cluster: Cluster, run: Run) -> dict[str, str]:
    return TrapStore(cluster.redis, run.id).traps()


def trap_lines(cluster: Cluster, run: Run, status: Status) -> Iterator[str]:
    traps, skips = traps_of(cluster, run), run.config.spider.kind == "site"
    if skips and not status.reasons["skipped"].get(Reason.TRAP):
        return
    for pattern, example in islice(traps.items(), _MAX_PATTERNS):
        yield describe_trap(pattern, example, was_skipped=skips)
    if len(traps) > _MAX_PATTERNS:
        yield f"`{cluster.settings.command('status', run.name, '--json')}` lists all {len(traps):,} patterns."
    if skips:
        retry = cluster.settings.command("retry", run.name, "--reason", Reason.TRAP)
        yield f"`{retry}` fetches what was skipped."


def queue_patterns(cluster: Cluster, run: Run, status: Status) -> list[tuple[str, float, str]]:
    """They come from a sample of the listed hosts' queues, in proportion to their lengths."""
    urls: list[str] = []
    listed = sum(host.queued for host in status.hosts)
    for host in (host for host in status.hosts if host.queued):
        entries = search.queued_entries(cluster.redis, run.id, host.host, cluster.blocks_of(run).read)
        with suppress(StoreError):
            for entry in islice(entries, _SAMPLED_REQUESTS * host.queued // listed):
                urls.append(QueuedRequest.decode(entry.decode()).url)
    return commonest_patterns(urls, _MAX_PATTERNS)
