"""Prometheus metrics about the frontier. No label holds a host or a URL, which keeps cardinality low."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from http import HTTPStatus
from itertools import accumulate
from operator import attrgetter

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from redis import RedisError

from crawler.errors import CrawleryError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import LATENCY_BUCKETS
from crawler.frontier.redis.status import Status, all_statuses, count_throttled_hosts, read_memory
from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.health_metrics import HealthMetrics
from crawler.runtime.dashboards.ports import explaining_listen_errors

log = logging.getLogger(__name__)

# Metrics with one series for each crawl. A row has the type, the name, the field of a Status and the help.
_SIMPLE_METRICS = (
    (Gauge, "run", "run", "The number of the crawl's current run."),
    (Counter, "items", "committed_items", "Items committed."),
    (Gauge, "duplicate_items", "duplicate_items", "Committed items that --item-key has left out."),
    (Counter, "retries", "retries", "Tries that failed and will be repeated."),
    (Counter, "response_bytes", "bytes", "Bytes of response bodies, decompressed."),
    (Counter, "differing_duplicates", "fields.differing_duplicates", "Dropped duplicates that differed."),
    (Gauge, "outbox_commits", "outbox", "Commits that are not yet in the result store."),
    (Gauge, "outbox_lag_seconds", "outbox_seconds", "Age of the outbox's oldest commit."),
    (Gauge, "hosts", "host_count", "Hosts with queued requests."),
    (Gauge, "workers", "workers", "Live worker processes, which all crawls share."),
)
_REGISTERED_STATUSES = frozenset(str(status.value) for status in HTTPStatus)


class FrontierCollector(Collector):
    """Reads the cluster at each scrape, so any exporter gives the same figures."""

    def __init__(self, cluster: Cluster) -> None:
        self._redis = cluster.redis
        self._health = HealthMetrics(cluster)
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
        yield Gauge("crawlery_redis_used_bytes", "The memory that Redis uses.", used)
        yield Gauge("crawlery_redis_limit_bytes", "Redis's maxmemory; 0 is no limit.", limit)
        yield from _simple_metrics(by_run.values())
        yield from _labelled_metrics(by_run.values())
        yield throttled
        yield _latency(by_run.values())
        yield from self._health.collect(by_run)


def _redis_up(is_up: bool) -> Metric:
    return Gauge("crawlery_redis_up", "Whether Redis answered this scrape.", int(is_up))


def _simple_metrics(crawls: Collection[Status]) -> Iterator[Metric]:
    for kind, name, field, help in _SIMPLE_METRICS:
        family = kind(f"crawlery_{name}", help, labels=["crawl"])
        for crawl in crawls:
            family.add_metric([crawl.name], attrgetter(field)(crawl))
        yield family


def _labelled_metrics(crawls: Collection[Status]) -> list[Metric]:
    states = Gauge("crawlery_state", "1 for the state that the crawl is in.", labels=["crawl", "state"])
    requests = Gauge("crawlery_requests", "Requests in each state.", labels=["crawl", "state"])
    responses = Counter("crawlery_responses", "Responses, by HTTP status.", labels=["crawl", "status"])
    failures = Gauge("crawlery_failures", "Failed requests, by reason.", labels=["crawl", "reason"])
    for crawl in crawls:
        for state in ("running", "stopped", "finished"):
            states.add_metric([crawl.name, state], int(state == crawl.state))
        for state in ("queued", "active", "done", "failed", "skipped"):
            requests.add_metric([crawl.name, state], getattr(crawl, state))
        for label, count in _sum_by(_status_label, crawl.statuses).items():
            responses.add_metric([crawl.name, label], count)
        for label, count in _sum_by(_reason_label, crawl.reasons["failed"]).items():
            failures.add_metric([crawl.name, label], count)
    return [states, requests, responses, failures]


def _status_label(code: str) -> str:
    """A site can make up hundreds of statuses, so those that are not registered share a label."""
    return code if code in _REGISTERED_STATUSES else "other"


def _reason_label(reason: str) -> str:
    """HTTP statuses are grouped by class, so http_404 counts as http_4xx."""
    return f"{reason[:6]}xx" if reason.startswith("http_") else reason


def _sum_by(label_of: Callable[[str], str], counts: Mapping[str, int]) -> Mapping[str, int]:
    sums: dict[str, int] = defaultdict(int)
    for key, count in counts.items():
        sums[label_of(key)] += count
    return sums


def _throttled_hosts(redis: RedisConnection, by_run: Mapping[str, Status]) -> Metric:
    family = Gauge("crawlery_throttled_hosts", "Hosts that asked for a lower rate.", labels=["crawl"])
    for run_id, crawl in by_run.items():
        count = count_throttled_hosts(redis, run_id) if crawl.state == "running" else 0
        family.add_metric([crawl.name], count)
    return family


def _latency(statuses: Collection[Status]) -> Metric:
    family = HistogramMetricFamily("crawlery_fetch_seconds", "How long responses took.", labels=["crawl"])
    bounds = [*map(floatToGoString, LATENCY_BUCKETS), "+Inf"]
    for status in statuses:
        counts = accumulate(status.counters.get(f"latency:{index}", 0) for index in range(len(bounds)))
        total = status.counters.get("latency_ms", 0) / 1000
        family.add_metric([status.name], list(zip(bounds, counts, strict=True)), total)
    return family


def serve_metrics(cluster: Cluster, address: str, port: int) -> int:
    """Answer scrapes in background threads until the process exits. Returns the port that is in use."""
    registry = CollectorRegistry()
    registry.register(FrontierCollector(cluster))
    with explaining_listen_errors(address, port):
        server, _ = start_http_server(port, address, registry)
    return server.server_port
