"""Turns the signals that end a command into KeyboardInterrupt, so that it can clean up."""

import os
import signal
from contextlib import suppress


class Interrupts:
    """A signal handler that counts signals and raises KeyboardInterrupt for each."""

    def __init__(self) -> None:
        self.count = 0
        # While this is set, the first signal prints it and raises nothing, so callers check `count`.
        self.deferral_message: str | None = None

    def __call__(self, *_: object) -> None:
        self.count += 1
        if self.count > 1 or self.deferral_message is None:
            raise KeyboardInterrupt
        # The signal may have arrived during a call to `print`, which is not reentrant.
        with suppress(OSError):
            os.write(2, self.deferral_message.encode())


def handle_interrupts() -> Interrupts:
    """Make SIGTERM and a closed terminal (SIGHUP) act like Ctrl-C."""
    interrupts = Interrupts()
    signal.signal(signal.SIGINT, interrupts)
    signal.signal(signal.SIGTERM, interrupts)
    # `nohup` sets SIGHUP to be ignored, and it must stay so.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupts)
    return interrupts
