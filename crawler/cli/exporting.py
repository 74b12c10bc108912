"""Writes one `-o` of a run, and says what was written."""

from typing import TYPE_CHECKING

from crawler.cli.output import print_warnings, print_written
from crawler.export import export_run

if TYPE_CHECKING:
    from crawler.store.queries import Snapshot


def write_output(target: str, run: "Snapshot", content: str | None) -> None:
    for written in export_run(target, run, content, print_warnings):
        print_written(written.count, written.noun, written.target)
