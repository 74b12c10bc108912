"""Prometheus metrics about the frontier. No label holds a host or a URL, which keeps cardinality low."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from redis import RedisError

from crawler.cluster.dashboards.ports import explaining_listen_errors
from crawler.errors import CrawleryError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import LATENCY_BUCKETS
from crawler.frontier.redis.status import Status, all_statuses, count_throttled_hosts, read_memory

log = logging.getLogger(__name__)

_Family = type[GaugeMetricFamily] | type[CounterMetricFamily]
# Metrics with one series for each crawl. A row has the type, the name, the field of a Status and the help.
_SIMPLE_METRICS: Sequence[tuple[_Family, str, str, str]] = (
    (GaugeMetricFamily, "run", "run", "The number of the crawl's current run."),
    (CounterMetricFamily, "items", "items", "Items committed."),
    (CounterMetricFamily, "retries", "retries", "Tries that failed and will be repeated."),
    (CounterMetricFamily, "response_bytes", "bytes", "Bytes of response bodies, decompressed."),
    (GaugeMetricFamily, "outbox_commits", "outbox", "Commits that are not yet in the result store."),
    (GaugeMetricFamily, "outbox_lag_seconds", "outbox_seconds", "Age of the outbox's oldest commit."),
    (GaugeMetricFamily, "hosts", "host_count", "Hosts with queued requests."),
    (GaugeMetricFamily, "workers", "workers", "Live worker processes, which all crawls share."),
)
_REGISTERED_STATUSES = frozenset(str(status.value) for status in HTTPStatus)


def _states(status: Status) -> dict[str, int]:
    return {state: int(state == status.state) for state in ("running", "stopped", "finished")}


def _requests(status: Status) -> dict[str, int]:
    return {state: getattr(status, state) for state in ("queued", "active", "done", "failed", "skipped")}


def _responses(status: Status) -> Counter[str]:
    """A site can make up hundreds of statuses, so those that are not registered share a label."""
    counts: Counter[str] = Counter()
    for code, count in status.statuses.items():
        counts[code if code in _REGISTERED_STATUSES else "other"] += count
    return counts


def _failures(status: Status) -> Counter[str]:
    counts: Counter[str] = Counter()
    for reason, count in status.reasons["failed"].items():
        # HTTP statuses are grouped by class, so http_404 counts as http_4xx.
        counts[f"{reason[:6]}xx" if reason.startswith("http_") else reason] += count
    return counts


# Metrics with a second label. A row has the type, the name, that label, the values by label and the help.
_LABELLED_METRICS: Sequence[tuple[_Family, str, str, Callable[[Status], Mapping[str, int]], str]] = (
    (GaugeMetricFamily, "state", "state", _states, "1 for the state that the crawl is in."),
    (GaugeMetricFamily, "requests", "state", _requests, "Requests in each state."),
    (CounterMetricFamily, "responses", "status", _responses, "Responses, by HTTP status."),
    (GaugeMetricFamily, "failures", "reason", _failures, "Failed requests, by reason."),
)


class FrontierCollector(Collector):
    """Reads Redis at each scrape and keeps nothing, so any exporter gives the same figures."""

    def __init__(self, redis: RedisConnection) -> None:
        self._redis = redis
        self._was_up = True

    def collect(self) -> Iterator[Metric]:
        try:
            (used, limit), by_run = read_memory(self._redis), all_statuses(self._redis, hosts=0)
            throttled = _throttled_hosts(self._redis, by_run)
        except (CrawleryError, RedisError) as error:
            if self._was_up:
                log.warning("%s", error)
            self._was_up = False
            yield _redis_up(False)
            return
        self._was_up = True
        yield _redis_up(True)
        yield GaugeMetricFamily("crawlery_redis_used_bytes", "The memory that Redis uses.", used)
        yield GaugeMetricFamily("crawlery_redis_limit_bytes", "Redis's maxmemory; 0 is no limit.", limit)
        yield from _crawl_series(by_run.values())
        yield throttled
        yield _latency(by_run.values())


def _redis_up(is_up: bool) -> Metric:
    return GaugeMetricFamily("crawlery_redis_up", "Whether Redis answered this scrape.", int(is_up))


def _crawl_series(statuses: Collection[Status]) -> Iterator[Metric]:
    for kind, name, field, help in _SIMPLE_METRICS:
        family = kind(f"crawlery_{name}", help, labels=["crawl"])
        for status in statuses:
            family.add_metric([status.name], getattr(status, field))
        yield family
    for kind, name, label, values_of, help in _LABELLED_METRICS:
        family = kind(f"crawlery_{name}", help, labels=["crawl", label])
        for status in statuses:
            for key, value in values_of(status).items():
                family.add_metric([status.name, key], value)
        yield family


def _throttled_hosts(redis: RedisConnection, by_run: Mapping[str, Status]) -> Metric:
    family = GaugeMetricFamily(
        "crawlery_throttled_hosts", "Hosts that asked for a lower rate.", labels=["crawl"]
    )
    for run_id, status in by_run.items():
        family.add_metric(
            [status.name], count_throttled_hosts(redis, run_id) if status.state == "running" else 0
        )
    return family


def _latency(statuses: Collection[Status]) -> Metric:
    family = HistogramMetricFamily("crawlery_fetch_seconds", "How long responses took.", labels=["crawl"])
    bounds = [*map(floatToGoString, LATENCY_BUCKETS), "+Inf"]
    for status in statuses:
        counts = accumulate(status.counters.get(f"latency:{index}", 0) for index in range(len(bounds)))
        total = status.counters.get("latency_ms", 0) / 1000
        family.add_metric([status.name], list(zip(bounds, counts, strict=True)), total)
    return family


@contextmanager
def serving_metrics(redis: RedisConnection, address: str, port: int) -> Iterator[int]:
    """Answer scrapes in background threads, and yield the port. For port 0, a free one is chosen."""
    registry = CollectorRegistry()
    registry.register(FrontierCollector(redis))
    with explaining_listen_errors(address, port):
        server, _ = start_http_server(port, address, registry)
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
