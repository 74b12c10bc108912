"""Shows a crawl's progress: as a live display on a terminal, and as plain lines elsewhere."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawler.cli.output import ignore_closed_stderr, print_stderr
from crawler.service.queries.status import CrawlStatus
from crawler.wording import format_duration, one_line, printable

if TYPE_CHECKING:
    from rich.console import Group

_SECONDS_BETWEEN_LINES = 5
_RATE_WINDOW_SECONDS = 5
# Every crawl waits while its workers start, so the reasons for waiting are hidden for this long.
_STARTUP_SECONDS = 4


@contextmanager
def progress_display(*, plain: bool = False) -> Iterator[Callable[[CrawlStatus], None]]:
    """Yield a function to call with each new status."""
    progress = _Progress()
    if plain or not sys.stderr.isatty():
        yield progress.print_line_if_due
        return
    # Rich is slow to import, and only a terminal needs it.
    from rich.console import Console
    from rich.live import Live

    if (console := Console(stderr=True)).is_dumb_terminal:
        yield progress.print_line_if_due
        return
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def update(status: CrawlStatus) -> None:
        with ignore_closed_stderr():
            live.update(progress.render(status), refresh=True)

    try:
        live.start()
        yield update
    finally:
        with ignore_closed_stderr():
            live.stop()


class _Progress:
    def __init__(self) -> None:
        self._started_at = self._printed_at = time.monotonic()
        # Each sample is a time and the number of requests that had ended by then.
        self._samples: deque[tuple[float, int]] = deque()

    def print_line_if_due(self, status: CrawlStatus) -> None:
        figures = self._figures(status)
        if time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            line = ", ".join(f"{value} {name}" for name, value in figures.items())
            print_stderr("; waiting: ".join([line, *self._wait_reasons(status)]))

    def render(self, status: CrawlStatus) -> "Group":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        colours = {"done": "green", "failed": "red" if status.failed else "", "items": "cyan"}
        figures = self._figures(status)
        table = Table(box=None, padding=(0, 2), pad_edge=False, header_style="dim")
        for name in figures:
            table.add_column(name, justify="right", min_width=6)
        table.add_row(*(Text(value, f"bold {colours.get(name, '')}") for name, value in figures.items()))
        bar = Table.grid(padding=(0, 2))
        bar.add_row(
            ProgressBar(max(status.discovered, 1), _ended(status), width=40, complete_style="green"),
            Text(f"{_ended(status):,} of {status.discovered:,} in {format_duration(status.elapsed)}", "dim"),
        )
        # A reason may quote a site, and Rich would read a plain string as markup.
        waits = (Text(printable(f"Waiting: {reason}"), "yellow") for reason in self._wait_reasons(status))
        return Group(bar, table, *waits)

    def _figures(self, status: CrawlStatus) -> dict[str, str]:
        names = ("done", "failed", "skipped", "queued", "active", "items")
        counts = {name: f"{getattr(status, name):,}" for name in names}
        return counts | {"pages/s": f"{self._measure_rate(status):,.1f}"}

    def _measure_rate(self, status: CrawlStatus) -> float:
        """Add a sample, and return the requests that ended per second over a sliding window."""
        now, ended = time.monotonic(), _ended(status)
        self._samples.append((now, ended))
        while len(self._samples) > 2 and now - self._samples[1][0] > _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        then, ended_then = self._samples[0]
        return max(ended - ended_then, 0) / (now - then) if now > then else 0

    def _wait_reasons(self, status: CrawlStatus) -> list[str]:
        is_starting = time.monotonic() - self._started_at < _STARTUP_SECONDS
        return [] if is_starting else [one_line(reason) for reason in status.waiting_for]


def _ended(status: CrawlStatus) -> int:
    return status.done + status.failed + status.skipped
