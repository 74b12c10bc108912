import signal
from contextlib import suppress
from dataclasses import replace

from crawler.cli.flags import Address, Port
from crawler.cli.output import print_stderr
from crawler.cluster.cluster import Cluster
from crawler.cluster.dashboards.metrics import serve_metrics
from crawler.cluster.logs import log_to_stderr
from crawler.cluster.settings import Settings
from crawler.wording import format_address


def metrics(settings: Settings, port: Port = 9555, address: Address = "127.0.0.1") -> None:
    log_to_stderr("warning", as_json=False)
    # This command sends no tasks, and it must start even when the broker is down.
    with Cluster(replace(settings, broker=None), create=True) as cluster:
        # When Redis is down, a scrape should report that at once rather than wait for it.
        cluster.redis.timeout = 0
        bound_port = serve_metrics(cluster, address, port)
        with suppress(KeyboardInterrupt):
            print_stderr(f"Metrics are at http://{format_address(address, bound_port)}/metrics")
            signal.pause()
