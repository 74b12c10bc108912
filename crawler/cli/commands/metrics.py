import signal
from contextlib import suppress
from dataclasses import replace

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import settings_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.metrics import serve_metrics
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings
from crawler.wording import format_address


@option("--port", type=flags.PORTS, default=9555, metavar="PORT", help="0 picks a free one.")
@flags.address
@settings_flags
def metrics(settings: Settings, port: int, address: str) -> None:
    log_to_stderr("warning", as_json=False)
    # It must start even when the broker is down. When Redis is down, a scrape must report that at once.
    with Cluster(replace(settings, broker=None), patience=0) as cluster:
        cluster.prepare_for_work()
        bound_port = serve_metrics(cluster, address, port)
        with suppress(KeyboardInterrupt):
            print_stderr(f"Metrics are at http://{format_address(address, bound_port)}/metrics")
            signal.pause()
