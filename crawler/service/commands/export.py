"""Writing a run's items, records, archive or report to files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from crawler import export as exports
from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, UsageError
from crawler.export import atomic, json_file, streams
from crawler.export.exporter import explaining_os_errors
from crawler.export.source import Source
from crawler.model.delivery import Kind
from crawler.model.record import Written
from crawler.report.overview import read_overview
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import Definition, OneOrMore, Text, as_strings
from crawler.service.destinations import destinations_of, is_url, kind_of, shown
from crawler.service.following import followed_items
from crawler.service.queries.results import link_check
from crawler.service.saved_definition import find_saved
from crawler.service.stored import archive_setup, find_published, find_stored
from crawler.store import snapshots
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


def export(
    cluster: Cluster,
    name: str,
    output: OneOrMore = None,
    *,
    mirror: Text | None = None,
    pages: bool = False,
    run: int | None = None,
    follow: bool = False,
    webhook_secret: str | None = None,
) -> list[Written]:
    """Write the published run's items or, with `pages`, the record of every request.

    With `follow`, write the latest run's items to standard output as they are stored, until it has ended.
    """
    targets, folder = as_strings(output, "output"), str(mirror) if mirror else None
    if follow:
        if targets not in ([], ["-"]) or folder or pages or run:
            raise UsageError(
                "--follow writes the latest run's items to standard output, and takes no other flag"
            )
        return [_follow(cluster, name)]
    if not (targets or folder):
        raise UsageError('give an output, such as "items.csv"')
    for target in targets if pages else ():
        if is_url(target):
            raise UsageError(
                f"{shown(target)} cannot hold the records of --pages; give a file such as pages.csv"
            )
        if exports.is_warc(target) or exports.is_folder(target):
            raise UsageError(f'"{target}" cannot hold the records of --pages; end it with .jsonl or .csv')
        if exports.is_by_type(target):
            raise UsageError(f'"{target}" is for items, since records have no type; leave out {{type}}')
    hooks = [target for target in targets if kind_of(target) is Kind.WEBHOOK]
    targets = [target for target in targets if target not in hooks]
    outputs.check(name, targets, folder)
    stored = find_published(cluster, name, run)
    if stored.loss and (kept := [one for one in [*targets, folder] if one and outputs.exists(name, one)]):
        raise Conflict(
            f"{shown(kept[0])} was left as it was; to export what remains of the run, give a new name"
        )
    if folder or any(map(outputs.needs_archive, targets)):
        # This raises an error if the run has no archive, before any output is written.
        archive_setup(stored)
    if not pages:
        return [*outputs.write(stored, targets, folder), *_post(cluster, stored, hooks, webhook_secret)]
    with snapshots.snapshot(stored.store, stored.id) as snapshot:
        written = [
            Written(one, exports.export(one, snapshot.pages, warn=log.warning), "record") for one in targets
        ]
    return [*written, *outputs.write(stored, (), folder)]


def _follow(cluster: Cluster, name: str) -> Written:
    count = 0
    with explaining_os_errors("-"), suppress(BrokenPipeError), streams.open_stream("-") as output:
        for texts in followed_items(cluster, name):
            count += len(texts)
            json_file.write_lines(output, Source(texts.__iter__))
            output.flush()
    return Written("-", count, "item")


def _post(cluster: Cluster, run: OpenRun, urls: Sequence[str], secret: str | None) -> Iterator[Written]:
    if urls:
        # This imports requests, which is slow.
        from crawler.service.webhooks import send_run

        saved, _ = find_saved(cluster, run.name)
        definition = Definition(outputs=urls, webhook_secret=secret)
        for destination in destinations_of(definition, cluster.settings, saved.destinations if saved else ()):
            yield send_run(run, destination)


def report(cluster: Cluster, name: str, output: Text = "report.html", *, run: int | None = None) -> int:
    """Write one HTML page about a run, and return the run's number."""
    # Jinja is slow to import, and an export does not need it.
    from crawler.report.page import render_report

    target = str(output)
    is_stream, path = streams.is_stream(target), Path(target).expanduser().resolve()
    # Otherwise `-o items.jsonl`, typed out of habit, would overwrite an export with HTML.
    if not is_stream and not target.lower().endswith((".html", ".htm")):
        given = "a URL" if ":/" in target else f'"{target}"'
        raise UsageError(f'-o is {given}, but must end with .html, or be "-" for standard output')
    stored = find_stored(cluster, name, run)
    # The report outlives this run's being the latest, so the command names the run.
    failed_command = cluster.settings.command("failed", name, "--run", str(stored.number))
    with link_check(stored) as links:
        overview = read_overview(stored.store, stored.id, links)
    html = render_report(name, stored.number, overview, failed_command, health_of(stored))
    with explaining_os_errors(target), suppress(BrokenPipeError):
        if not is_stream:
            atomic.check_replaceable(path)
        with streams.open_stream(target) if is_stream else atomic.atomic_write(path) as file:
            file.write(html.encode())
    return stored.number
