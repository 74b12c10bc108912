"""Writes one `-o` or the `--mirror` of a run, and says what was written."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.cli.output import print_stderr, print_warnings, print_written
from crawler.export import export_run
from crawler.export.exporter import explaining_os_errors
from crawler.frontier.identity import IdentityRules
from crawler.mirror import writing
from crawler.wording import pluralize

if TYPE_CHECKING:
    from crawler.store.queries import Snapshot
    from crawler.store.store import Store


def write_output(target: str, run: "Snapshot", content: str | None) -> None:
    for written in export_run(target, run, content, print_warnings):
        print_written(written.count, written.noun, written.target)


def check_mirror(target: str) -> None:
    with explaining_os_errors(target, "--mirror"):
        writing.check_folder(Path(target).expanduser().resolve())


def write_mirror(target: str, store: "Store", run_id: str, rules: IdentityRules) -> writing.Mirrored:
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import queries

    with explaining_os_errors(target, "--mirror"), queries.snapshot(store, run_id) as run:
        mirrored = writing.write(Path(target).expanduser().resolve(), run, rules)
    start = f"; open {os.path.relpath(mirrored.start)}" if mirrored.start else ""
    print_stderr(
        f"Mirrored {pluralize(mirrored.files, 'file')} in {target}, "
        f"{mirrored.changed:,} new or changed{start}"
    )
    return mirrored
