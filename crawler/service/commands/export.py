"""Writing a run's items, records, archive or report to files."""

import logging
from contextlib import suppress
from pathlib import Path

from crawler import export as exports
from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, UsageError
from crawler.export import atomic, streams
from crawler.export.exporter import explaining_os_errors
from crawler.export.table.address import is_table
from crawler.model.record import Written
from crawler.report.overview import read_overview
from crawler.report.sections import render_report
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import OneOrMore, Text, as_strings
from crawler.service.queries.results import link_check
from crawler.service.stored import archive_setup, find_published, find_stored
from crawler.store import snapshots

log = logging.getLogger(__name__)


def export(
    cluster: Cluster,
    name: str,
    output: OneOrMore = None,
    *,
    mirror: Text | None = None,
    pages: bool = False,
    run: int | None = None,
) -> list[Written]:
    """Write the published run's items or, with `pages`, the record of every request."""
    targets, folder = as_strings(output, "output"), str(mirror) if mirror else None
    if not (targets or folder):
        raise UsageError('give an output, such as "items.csv"')
    outputs.check(name, targets, folder)
    for target in targets if pages else ():
        if is_table(target):
            raise UsageError("a table cannot hold the records of --pages; give a file such as pages.csv")
        if exports.is_warc(target) or exports.is_folder(target):
            raise UsageError(f'"{target}" cannot hold the records of --pages; end it with .jsonl or .csv')
        if exports.is_by_type(target):
            raise UsageError(f'"{target}" is for items, since records have no type; leave out {{type}}')
    stored = find_published(cluster, name, run)
    if stored.loss and (kept := [one for one in [*targets, folder] if one and outputs.exists(name, one)]):
        raise Conflict(
            f"{outputs.shown(kept[0])} was left as it was; to export what remains of the run, give a new name"
        )
    if folder or any(map(exports.is_warc, targets)):
        # This raises an error if the run has no archive, before any output is written.
        archive_setup(stored)
    if not pages:
        return list(outputs.write(stored, targets, folder))
    with snapshots.snapshot(stored.store, stored.id) as snapshot:
        written = [
            Written(one, exports.export(one, snapshot.pages, warn=log.warning), "record") for one in targets
        ]
    return [*written, *outputs.write(stored, (), folder)]


def report(cluster: Cluster, name: str, output: Text = "report.html", *, run: int | None = None) -> int:
    """Write one HTML page about a run, and return the run's number."""
    target = str(output)
    is_stream, path = streams.is_stream(target), Path(target).expanduser().resolve()
    # Otherwise `-o items.jsonl`, typed out of habit, would overwrite an export with HTML.
    if not is_stream and not target.lower().endswith((".html", ".htm")):
        shown = "a URL" if ":/" in target else f'"{target}"'
        raise UsageError(f'-o is {shown}, but must end with .html, or be "-" for standard output')
    stored = find_stored(cluster, name, run)
    # The report outlives this run's being the latest, so the command names the run.
    failed_command = cluster.settings.command("failed", name, "--run", str(stored.number))
    overview, health = read_overview(stored.store, stored.id), health_of(stored)
    with link_check(stored) as links:
        html = render_report(name, stored.number, overview, failed_command, health, links)
    with explaining_os_errors(target), suppress(BrokenPipeError):
        if not is_stream:
            atomic.check_replaceable(path)
        with streams.open_stream(target) if is_stream else atomic.atomic_write(path) as file:
            file.write(html.encode())
    return stored.number
