"""Showing a run in the terminal while it lasts, for `run`, `demo` and `wait`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from crawler.cli.exit_codes import EXIT_INTERRUPTED
from crawler.cli.interrupts import handle_interrupts
from crawler.cli.output import print_stderr, print_written
from crawler.cli.progress import progress_display
from crawler.cli.summary import print_summary
from crawler.model.record import Written
from crawler.runtime.cluster import Cluster
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.service.definition import Definition
from crawler.service.observer import Observer
from crawler.service.queries.status import CrawlStatus
from crawler.service.run import run_crawl

if TYPE_CHECKING:
    from crawler.service.queries.summary import Summary

_STOPPING_MESSAGE = "Stopping once the pages in flight have finished. Ctrl-C again leaves at once."


class Terminal(Observer, ExitStack):
    """Use this in a `with`. It shows the progress, the summary and what was written."""

    def __init__(self, settings: Settings, *, is_serial: bool = False) -> None:
        super().__init__()
        self._settings = settings
        # A live display would draw over the prompt of a debugger, which is what --serial is for.
        self._show = self.enter_context(progress_display(plain=is_serial))

    def on_progress(self, status: CrawlStatus) -> None:
        self._show(status)

    def on_summary(self, summary: "Summary") -> None:
        self.close()
        print_summary(summary, self._settings)

    def on_written(self, written: Written) -> None:
        print_written(written)


class _LocalTerminal(Terminal):
    """One Ctrl-C lets the pages in flight finish, and a second leaves at once."""

    def __init__(self, settings: Settings, *, is_serial: bool) -> None:
        super().__init__(settings, is_serial=is_serial)
        self._is_serial, self._interrupts = is_serial, handle_interrupts()
        self.name: str | None = None
        self.run = 0
        self.has_finished = False

    def on_start(self, name: str, run: int, *, is_resumed: bool) -> None:
        self.name, self.run = name, run
        print_stderr(f"{'Resuming' if is_resumed else 'Crawling'} {name}, run {run}")

    def on_seeded(self) -> None:
        # A serial crawl notices Ctrl-C only after its current page, which may take long, so the signal
        # handler prints the message for it.
        self._interrupts.deferral_message = f"{_STOPPING_MESSAGE}\n" if self._is_serial else ""

    def check_for_stop(self) -> None:
        if self._interrupts.count:
            raise KeyboardInterrupt

    def on_interrupt(self) -> None:
        self.close()
        if self._interrupts.count > 1:
            raise KeyboardInterrupt
        if not self._is_serial:
            print_stderr(_STOPPING_MESSAGE)

    def on_summary(self, summary: "Summary") -> None:
        self._interrupts.deferral_message, self.has_finished = None, summary.status.state == "finished"
        super().on_summary(summary)


def run_in_terminal(
    cluster: Cluster,
    definition: Definition,
    workers: WorkerOptions,
    *,
    new_run: bool = False,
    serial: bool = False,
    keeps_state: bool = True,
) -> int:
    """Return the exit code. Without `keeps_state`, no advice on resuming or exporting is printed."""
    log_to_stderr(workers.log_level, workers.log_json)
    try:
        with _LocalTerminal(cluster.settings, is_serial=serial) as terminal:
            status = run_crawl(cluster, definition, workers, terminal, new_run=new_run, serial=serial).status
    except KeyboardInterrupt:
        if terminal.has_finished or not terminal.name:
            raise
    is_published = terminal.has_finished and status.published_run == terminal.run
    which = [] if is_published or terminal.run == 1 else ["--run", str(terminal.run)]
    export = cluster.settings.command("export", terminal.name or "", *which)
    if not terminal.has_finished:
        if keeps_state:
            print_stderr(f"To carry on, run the same command. For the items so far: {export}")
        return EXIT_INTERRUPTED
    if keeps_state and status.items and not (definition.outputs or definition.mirror):
        print_stderr(f"To save the items: {export} -o items.jsonl")
    return 0
