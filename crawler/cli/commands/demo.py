import signal
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from crawler.cli.checks import Checks
from crawler.cli.flags import Outputs
from crawler.cli.interrupts import handle_interrupts
from crawler.cli.local_crawl import run_crawl
from crawler.cli.output import print_stderr
from crawler.cluster.plan import make_plan
from crawler.cluster.settings import Settings, WorkerOptions
from crawler.demo.server import demo_site


def demo(
    worker_options: WorkerOptions,
    output: Outputs = None,
    serve: Annotated[
        int | None,
        Option(metavar="PORT", min=0, max=65535, help="Only serve the sample site, on this port."),
    ] = None,
) -> int:
    with demo_site(serve or 0) as origin:
        if serve is not None:
            handle_interrupts()
            print_stderr("Serving the sample site until Ctrl-C, at:")
            print(origin, flush=True)
            # Only KeyboardInterrupt ends this wait, so --serve never reaches the crawl below.
            signal.pause()
        print_stderr(f"Serving the sample site at {origin}")
        plan = make_plan([origin], {"rate": 20.0}, name="demo")
        with tempfile.TemporaryDirectory(prefix="crawlery-") as state:
            settings = Settings(Path(state))
            code = run_crawl(plan, settings, worker_options, output or (), Checks(), keeps_state=False)
    print_stderr("Now a site of your own: crawlery run https://YOUR-SITE -o pages.jsonl")
    return code
