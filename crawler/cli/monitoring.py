"""The commands that put a crawl in figures: for Prometheus, and for people."""

from typing import Annotated

import typer

from crawler.cli.flags import Name, with_shared_flags
from crawler.cli.inspecting import RunNumber
from crawler.cli.services import Address, Port
from crawler.cli.terminal import Interrupts, say
from crawler.cluster.settings import Settings
from crawler.errors import CrawleryError, UsageError


@with_shared_flags
def metrics(settings: Settings, port: Port = 9555, address: Address = "127.0.0.1") -> None:
    """Serve every crawl's figures to Prometheus, until Ctrl-C."""
    import signal
    from contextlib import suppress
    from dataclasses import replace

    from crawler.cluster.cluster import Cluster
    from crawler.cluster.logs import log_to_stderr
    from crawler.cluster.metrics import serving_metrics

    log_to_stderr("warning", as_json=False)
    Interrupts()
    # It sends nothing, and is most wanted when the broker is down.
    with Cluster(replace(settings, broker=None), create=True) as cluster:
        # A scrape says that Redis is away, rather than wait for it.
        cluster.redis.timeout = 0
        with serving_metrics(cluster.redis, address, port) as chosen, suppress(KeyboardInterrupt):
            say(f"Metrics are at http://{f'[{address}]' if ':' in address else address}:{chosen}/metrics")
            signal.pause()


@with_shared_flags
def report(
    settings: Settings,
    name: Name,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The .html file to replace; - is stdout.")
    ] = "report.html",
    run: RunNumber = None,
) -> None:
    """Write one HTML page about a crawl: progress, statuses, slow hosts, broken links and fields."""
    from pathlib import Path

    from crawler.cluster.stored import stored_run
    from crawler.export import atomic, streams
    from crawler.report.overview import overview
    from crawler.report.sections import report_page

    is_stream, path = streams.is_stream(output), Path(output).expanduser().resolve()
    # A slip of the hand must not replace an export.
    if not is_stream and not output.lower().endswith((".html", ".htm")):
        raise UsageError(f'-o is "{output}", but must end with .html, or be "-" for standard output')
    Interrupts()
    with stored_run(settings, name, run) as stored:
        page = report_page(name, stored.number, overview(stored.store, stored.id))
    try:
        if not is_stream:
            atomic.check_replaceable(path)
        with streams.opened(output) if is_stream else atomic.whole_file(path) as file:
            file.write(page.encode())
    except BrokenPipeError:
        return
    except OSError as error:
        raise CrawleryError(
            f'cannot write "{output}": {error.strerror or error}; put that right, or give another -o'
        ) from None
    where = "standard output" if output == "-" else output
    say(f"Wrote the report of {name}, run {stored.number}, to {where}")
