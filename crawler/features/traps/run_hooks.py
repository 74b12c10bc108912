"""What users are told about a run's traps and the URL patterns that fill its queue, and retrying a trap."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from crawler.engine.run_hooks import LiveRun, RunHooks, Section
from crawler.engine.spilling.blocks import Blocks
from crawler.features.traps.messages import commonest_patterns, describe_trap
from crawler.features.traps.redis_store import TrapStore
from crawler.features.traps.retrying import taken_up
from crawler.frontier.redis import search
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Record, StoreError
from crawler.reasons import Reason

_MAX_PATTERNS = 5
_SAMPLED_REQUESTS = 5000


class Hooks(RunHooks):
    def status(self, run: LiveRun, *, is_detailed: bool) -> Section | None:
        if not is_detailed:
            return None
        traps, patterns = TrapStore(run.redis, run.run.id).traps(), _queue_patterns(run)
        fields = {
            "traps": [{"pattern": pattern, "example": url} for pattern, url in traps.items()],
            "queue_patterns": [
                {"pattern": pattern, "share": round(share, 3), "example": url}
                for pattern, share, url in patterns
            ],
        }
        rows = [[f"{share:.0%}", pattern, url] for pattern, share, url in patterns]
        return Section(
            fields, list(_lines(run, traps)), [["queue", "pattern", "example"], *rows] if rows else []
        )

    def summary(self, run: LiveRun) -> Section:
        return Section(lines=list(_lines(run, TrapStore(run.redis, run.run.id).traps())))

    def explain(self, record: Record) -> str | None:
        is_trap = record.reason == Reason.TRAP
        return (
            describe_trap(record.detail, record.url, was_skipped=True) if is_trap and record.detail else None
        )

    def before_retry(self, run: LiveRun, reason: str | None, records: Iterable[Record]) -> Iterable[Record]:
        return taken_up(records, TrapStore(run.redis, run.run.id)) if reason == Reason.TRAP else records


def _lines(run: LiveRun, traps: dict[str, str]) -> Iterator[str]:
    name, skips = run.run.name, bool(run.status.reasons["skipped"].get(Reason.TRAP))
    if run.run.config.spider.kind == "site" and not skips:
        return
    for pattern, example in islice(traps.items(), _MAX_PATTERNS):
        yield describe_trap(pattern, example, was_skipped=skips)
    if len(traps) > _MAX_PATTERNS:
        yield f"`{run.command('status', name, '--json')}` lists all {len(traps):,} patterns."
    if skips:
        yield f"`{run.command('retry', name, '--reason', Reason.TRAP)}` fetches what was skipped."


def _queue_patterns(run: LiveRun) -> list[tuple[str, float, str]]:
    """They come from a sample of the listed hosts' queues, in proportion to their lengths."""
    urls: list[str] = []
    blocks, listed = (
        Blocks(run.redis, run.run.id, run.open_store),
        sum(host.queued for host in run.status.hosts),
    )
    for host in (host for host in run.status.hosts if host.queued):
        entries = search.queued_entries(run.redis, run.run.id, host.host, blocks.read)
        with suppress(StoreError):
            for entry in islice(entries, _SAMPLED_REQUESTS * host.queued // listed):
                urls.append(QueuedRequest.decode(entry.decode()).url)
    return commonest_patterns(urls, _MAX_PATTERNS)
