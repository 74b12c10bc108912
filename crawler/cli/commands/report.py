from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from crawler.audit.findings import audit_findings
from crawler.cli.flags import CrawlName, RunNumber
from crawler.cli.output import print_stderr
from crawler.cluster.settings import Settings
from crawler.cluster.stored import stored_run
from crawler.errors import UsageError
from crawler.export import atomic, streams
from crawler.export.exporter import explaining_os_errors
from crawler.health.history import health_of
from crawler.report.overview import read_overview
from crawler.report.sections import render_report


def report(
    settings: Settings,
    name: CrawlName,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The .html file to replace; - is stdout.")
    ] = "report.html",
    run: RunNumber = None,
) -> None:
    is_stream, path = streams.is_stream(output), Path(output).expanduser().resolve()
    # Otherwise `-o items.jsonl`, typed out of habit, would overwrite an export with HTML.
    if not is_stream and not output.lower().endswith((".html", ".htm")):
        raise UsageError(f'-o is "{output}", but must end with .html, or be "-" for standard output')
    with stored_run(settings, name, run) as stored:
        # The report outlives this run's being the latest, so the command names the run.
        failed_command = settings.command("failed", name, "--run", str(stored.number))
        overview = read_overview(stored.store, stored.id)
        health = health_of(stored.store, stored.id, stored.status)
        with audit_findings(stored.store, stored.id, stored.identity) as findings:
            html = render_report(name, stored.number, overview, failed_command, health, findings)
    with explaining_os_errors(output), suppress(BrokenPipeError):
        if not is_stream:
            atomic.check_replaceable(path)
        with streams.open_stream(output) if is_stream else atomic.atomic_write(path) as file:
            file.write(html.encode())
        destination = "standard output" if output == "-" else output
        print_stderr(f"Wrote the report of {name}, run {stored.number}, to {destination}")
