"""Words for people, and the exit codes and signals that go with a terminal."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from crawler.cluster.logs import printable

EXIT_FAILED, EXIT_USAGE, EXIT_MISSED, EXIT_INTERRUPTED = 1, 2, 3, 130


def say(text: str) -> None:
    """Progress and errors. Text from a page cannot steer the terminal."""
    with stderr_may_be_gone():
        print(printable(text), file=sys.stderr)


@contextmanager
def stderr_may_be_gone() -> Iterator[None]:
    """A closed terminal or pipe must not keep a command from finishing its work."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def show(text: str) -> None:
    """What a command was asked for."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_reason(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in counts.items())


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


class Interrupts:
    """Makes SIGTERM and a closed terminal act as Ctrl-C, and can put the first one off."""

    def __init__(self) -> None:
        self.count = 0
        self._is_put_off = False
        self._note = ""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._receive)

    def _receive(self, *_: object) -> None:
        self.count += 1
        if self.count > 1 or not self._is_put_off:
            raise KeyboardInterrupt
        # Not `print`, which this signal may have interrupted.
        with suppress(OSError):
            os.write(2, self._note.encode())

    @contextmanager
    def put_off(self, note: str = "") -> Iterator[None]:
        """The first interrupt is only counted and answered with `note`, so look at `count`."""
        self._is_put_off, self._note = True, note
        try:
            yield
        finally:
            self._is_put_off = False
