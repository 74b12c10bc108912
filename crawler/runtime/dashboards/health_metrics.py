"""Prometheus metrics about the health of finished runs. These come from the result store."""

import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily as Gauge
from redis import RedisError

from crawler.errors import CrawleryError
from crawler.frontier.redis.status import Status
from crawler.model.health import Health, Kind
from crawler.runtime.cluster import Cluster
from crawler.runtime.run_health import readable_healths

_MAX_WAIT_SECONDS = 2


class HealthMetrics:
    """Reads in a thread of its own, so that a store that hangs cannot make a whole scrape time out."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._healths: dict[str, Health] = {}
        self._reader: threading.Thread | None = None
        self._lock = threading.Lock()

    def collect(self, by_run: Mapping[str, Status]) -> list[Metric]:
        """If the store is slow, this gives what was last read from it."""
        with self._lock:
            if not (self._reader and self._reader.is_alive()):
                self._reader = threading.Thread(target=self._read, args=[by_run], daemon=True)
                self._reader.start()
                self._reader.join(_MAX_WAIT_SECONDS)
        healths = self._healths
        return _families({by_run[id].name: healths[id] for id in by_run if id in healths})

    def _read(self, by_run: Mapping[str, Status]) -> None:
        # The next scrape reports a Redis that has gone.
        with suppress(CrawleryError, RedisError):
            self._healths = readable_healths(self._cluster, by_run)


def _families(by_crawl: Mapping[str, Health]) -> list[Metric]:
    healthy = Gauge("crawlery_healthy", "Whether the finished run is healthy.", labels=["crawl"])
    warnings = Gauge("crawlery_health_warnings", "Warnings that were not accepted.", labels=["crawl", "kind"])
    baseline = Gauge(
        "crawlery_baseline_items", "Items of the run that it is compared with.", labels=["crawl"]
    )
    for crawl, health in by_crawl.items():
        healthy.add_metric([crawl], int(health.is_healthy))
        counts = Counter(warning.kind for warning in health.warnings if not health.is_accepted)
        for kind in Kind:
            warnings.add_metric([crawl, kind.value], counts[kind])
        if health.baseline:
            baseline.add_metric([crawl], health.baseline.figures.items)
    return [healthy, warnings, baseline]
