"""The commands that look at a crawl and its results."""

import json
from typing import Annotated

import typer

from crawler.cli.crawling import Outputs
from crawler.cli.flags import Json, Name, with_shared_flags
from crawler.cli.steering import Host, Reason
from crawler.cli.terminal import Interrupts, one_line, say, show
from crawler.cluster.settings import Settings
from crawler.errors import UsageError

RunNumber = Annotated[
    int | None, typer.Option("--run", metavar="N", help="An earlier run. Default: the latest.")
]


@with_shared_flags
def status(
    settings: Settings,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One crawl, with its hosts.")] = None,
    as_json: Json = False,
    watch: Annotated[bool, typer.Option("--watch", help="Show it again each second, until Ctrl-C.")] = False,
) -> None:
    """Show all crawls, or one with its hosts and what it waits for."""
    import sys
    import time

    from crawler.cli import status_text
    from crawler.cluster.cluster import Cluster

    if not (name or settings.redis or settings.state.is_dir()):
        return show("[]" if as_json else status_text.NO_CRAWLS)
    Interrupts()
    with Cluster(settings) as cluster:
        while True:
            text = (
                status_text.one_crawl(cluster, name, as_json)
                if name
                else status_text.all_crawls(cluster, as_json)
            )
            if watch and not as_json and sys.stdout.isatty():
                print("\x1b[H\x1b[J", end="")
            show(text)
            if not watch:
                return None
            sys.stdout.flush()
            time.sleep(1)


@with_shared_flags
def export(
    settings: Settings,
    name: Name,
    output: Outputs = None,
    pages: Annotated[
        bool, typer.Option("--pages", help="The record of every request, not the items.")
    ] = False,
    run: RunNumber = None,
) -> None:
    """Write a crawl's items as they are now. Without -o, they go to stdout as JSON Lines.

    An output that ends in .warc.gz gets the responses that --archive kept.
    """
    from crawler import export as exports
    from crawler.cli.running import say_written
    from crawler.cluster.stored import archive_setup, stored_run
    from crawler.store.queries import snapshot

    for target in output or ():
        exports.check_output(target)
        if pages and (exports.is_warc(target) or exports.is_folder(target)):
            raise UsageError(f'"{target}" cannot hold the records of --pages; end it with .jsonl or .csv')
    Interrupts()
    with stored_run(settings, name, run) as stored, snapshot(stored.store, stored.id) as taken:
        if any(map(exports.is_warc, output or ())):
            archive_setup(stored, name)
        for target in output or ["-"]:
            if pages:
                say_written(exports.export(target, taken.pages), "record", target)
            else:
                say_written(*exports.export_run(target, taken, stored.content), target)


@with_shared_flags
def failed(
    settings: Settings,
    name: Name,
    as_json: Json = False,
    reason: Reason = None,
    host: Host = None,
    run: RunNumber = None,
) -> None:
    """List failed requests, a line each: URL, reason, status and referrer. It is a broken-link report."""
    from crawler.cluster.stored import stored_run
    from crawler.store.queries import failures

    record = None
    with stored_run(settings, name, run) as stored:
        for record in failures(stored.store, stored.id, reason, host):
            shown = ("url", "reason", "status", "referrer", "detail")
            if as_json:
                show(json.dumps({field: getattr(record, field) for field in (*shown, "attempts")}))
            else:
                show("\t".join(one_line(str(getattr(record, field) or "-")) for field in shown))
    if record is None:
        say("No such request has failed." if reason or host else "No request has failed.")


@with_shared_flags
def why(settings: Settings, name: Name, url: Annotated[str, typer.Argument(metavar="URL")]) -> None:
    """Say what became of a URL, and which pages led to it."""
    from crawler.cli.fate import explain
    from crawler.cluster.cluster import Cluster
    from crawler.spiders.seeds import typed_seed

    seed = typed_seed(url)
    with Cluster(settings) as cluster:
        show("\n".join(explain(cluster, cluster.find(name), seed)))
