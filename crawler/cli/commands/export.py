from typing import Annotated

from typer import Option

from crawler import export as exports
from crawler.cli.exporting import check_mirror, write_mirror, write_output
from crawler.cli.flags import CrawlName, Mirror, Outputs, RunNumber
from crawler.cli.output import print_warnings, print_written
from crawler.cluster.settings import Settings
from crawler.cluster.stored import archive_setup, stored_run
from crawler.errors import UsageError
from crawler.store import queries


def export(
    settings: Settings,
    name: CrawlName,
    output: Outputs = None,
    mirror: Mirror = None,
    pages: Annotated[bool, Option("--pages", help="The record of every request, not the items.")] = False,
    run: RunNumber = None,
) -> None:
    """An output that ends in .warc.gz gets the responses that --archive kept. --mirror needs them too."""
    if mirror:
        check_mirror(mirror)
    for target in output or ():
        exports.check_output(target)
        if pages and (exports.is_warc(target) or exports.is_folder(target)):
            raise UsageError(f'"{target}" cannot hold the records of --pages; end it with .jsonl or .csv')
        if pages and exports.is_by_type(target):
            raise UsageError(f'"{target}" is for items, since records have no type; leave out {{type}}')
    with stored_run(settings, name, run) as stored, queries.snapshot(stored.store, stored.id) as snapshot:
        if mirror or any(map(exports.is_warc, output or ())):
            # This raises an error if the run has no archive, before any output is written.
            archive_setup(stored, name)
        for target in output or ([] if mirror else ["-"]):
            if pages:
                print_written(exports.export(target, snapshot.pages, warn=print_warnings), "record", target)
            else:
                write_output(target, snapshot, stored.content)
        if mirror and not write_mirror(mirror, stored.store, stored.id, stored.identity).has_assets:
            print_warnings("the run has no images, scripts or style sheets; crawl with --assets to keep them")
