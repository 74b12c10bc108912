"""The one event loop on which a process runs all Scrapy code, as Scrapy's own process does."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context
from functools import cache, partial
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")


class EventLoop:
    """It runs in a thread of its own, with Twisted's reactor on top. Any thread may call these methods."""

    def __init__(self) -> None:
        from twisted.internet import asyncioreactor

        self._loop = asyncio.new_event_loop()
        asyncioreactor.install(self._loop)
        from twisted.internet import reactor

        # The reactor is never stopped, so the threads of its pool must not keep the process alive.
        reactor.getThreadPool().threadFactory = partial(threading.Thread, daemon=True)
        self._loop.call_soon(partial(reactor.startRunning, installSignalHandlers=False))
        # Set when code on the loop has tried to end the process, as with `sys.exit`.
        self._exit: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="scrapy", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        asyncio.set_event_loop(self._loop)
        while True:
            try:
                self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt) as error:
                self._exit = error

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """The work gets an empty context, so it is never taken for a part of its caller's visit."""
        return Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self.start(work).result()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        self._loop.call_soon_threadsafe(function, *arguments, context=Context())

    def raise_exit(self) -> None:
        """Raise what code on the loop has tried to end the process with, if anything."""
        if error := self._exit:
            self._exit = None
            raise error

    def current_frame(self) -> FrameType:
        return sys._current_frames()[self._thread.ident or 0]


@cache
def event_loop() -> EventLoop:
    """Call this before importing a spider, which may import Twisted's reactor and so install another."""
    return EventLoop()
