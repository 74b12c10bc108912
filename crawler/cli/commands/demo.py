import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import demo_worker_flags
from crawler.cli.interrupts import handle_interrupts
from crawler.cli.local_crawl import run_in_terminal
from crawler.cli.output import print_stderr
from crawler.demo.server import demo_site
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.service.definition import Definition


@flags.outputs
@option("--serve", type=flags.PORTS, metavar="PORT", help="Only serve the sample site, on this port.")
@demo_worker_flags
def demo(workers: WorkerOptions, output: Sequence[str], serve: int | None) -> int:
    with demo_site(serve or 0) as origin:
        if serve is not None:
            handle_interrupts()
            print_stderr("Serving the sample site until Ctrl-C, at:")
            print(origin, flush=True)
            # Only KeyboardInterrupt ends this wait, so --serve never reaches the crawl below.
            signal.pause()
        print_stderr(f"Serving the sample site at {origin}")
        definition = Definition([origin], options={"rate": 20.0}, name="demo", outputs=output)
        with (
            tempfile.TemporaryDirectory(prefix="crawlery-") as state,
            Cluster(Settings(Path(state))) as cluster,
        ):
            code = run_in_terminal(cluster, definition, workers, keeps_state=False)
    print_stderr("Now a site of your own: crawlery run https://YOUR-SITE -o pages.jsonl")
    return code
