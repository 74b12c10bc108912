"""A crawl's progress: a live display on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawler.cli.terminal import duration, one_line, say, stderr_may_be_gone
from crawler.cluster.logs import printable
from crawler.frontier.status import Status

if TYPE_CHECKING:
    from rich.console import RenderableType

_LINE_EVERY_SECONDS = 5
_RATE_WINDOW_SECONDS = 5
# Workers take a moment to start, which is no cause for alarm.
_QUIET_AT_FIRST_SECONDS = 4


class _Gauge:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()

    def rate(self, status: Status) -> float:
        """Requests ended per second, lately."""
        now, ended = time.monotonic(), _ended(status)
        self._samples.append((now, ended))
        while len(self._samples) > 2 and now - self._samples[1][0] > _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        then, before = self._samples[0]
        return max(ended - before, 0) / (now - then) if now > then else 0

    def waits(self, status: Status) -> list[str]:
        is_early = time.monotonic() - self._started < _QUIET_AT_FIRST_SECONDS
        return [] if is_early else [one_line(wait) for wait in status.waiting_for]


def _ended(status: Status) -> int:
    return status.done + status.failed + status.skipped


def _figures(status: Status, rate: float) -> dict[str, str]:
    return {
        "done": f"{status.done:,}",
        "failed": f"{status.failed:,}",
        "skipped": f"{status.skipped:,}",
        "queued": f"{status.queued:,}",
        "active": f"{status.active:,}",
        "items": f"{status.items:,}",
        "pages/s": f"{rate:,.1f}",
    }


@contextmanager
def progress_display(*, plain: bool = False) -> Iterator[Callable[[Status], None]]:
    """Gives a function to call with each new status."""
    gauge = _Gauge()
    if plain or not sys.stderr.isatty():
        yield _plain_lines(gauge)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)
    if console.is_dumb_terminal:
        yield _plain_lines(gauge)
        return
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def update(status: Status) -> None:
        with stderr_may_be_gone():
            live.update(_panel(status, gauge), refresh=True)

    try:
        live.start()
        yield update
    finally:
        with stderr_may_be_gone():
            live.stop()


def _plain_lines(gauge: _Gauge) -> Callable[[Status], None]:
    next_at = time.monotonic() + _LINE_EVERY_SECONDS

    def update(status: Status) -> None:
        nonlocal next_at
        rate = gauge.rate(status)
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + _LINE_EVERY_SECONDS
            figures = ", ".join(f"{value} {name}" for name, value in _figures(status, rate).items())
            say("; waiting: ".join([figures, *gauge.waits(status)]))

    return update


def _panel(status: Status, gauge: _Gauge) -> "RenderableType":
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    colours = {"done": "green", "failed": "red" if status.failed else "", "items": "cyan"}
    figures = _figures(status, gauge.rate(status))
    table = Table(box=None, padding=(0, 2), pad_edge=False, header_style="dim")
    for name in figures:
        table.add_column(name, justify="right", min_width=6)
    table.add_row(*(Text(value, f"bold {colours.get(name, '')}") for name, value in figures.items()))
    bar = Table.grid(padding=(0, 2))
    bar.add_row(
        ProgressBar(max(status.discovered, 1), _ended(status), width=40, complete_style="green"),
        Text(f"{_ended(status):,} of {status.discovered:,} in {duration(status.elapsed)}", "dim"),
    )
    # As Text, so that nothing from a site is read as markup.
    return Group(bar, table, *(Text(printable(f"Waiting: {wait}"), "yellow") for wait in gauge.waits(status)))
