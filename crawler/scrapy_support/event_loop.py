"""The one event loop on which a process runs all Scrapy code, as Scrapy's own process does."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from functools import cache, partial
from queue import Queue
from typing import Any, TypeVar

T = TypeVar("T")
# Runs a blocking function in the thread or greenlet that is waiting for the coroutine.
RunInCaller = Callable[[Callable[[], Any]], Awaitable[Any]]


@cache
def event_loop() -> asyncio.AbstractEventLoop:
    """Call this before importing a spider, which may import Twisted's reactor and so install another."""
    from twisted.internet import asyncioreactor

    loop = asyncio.new_event_loop()
    asyncioreactor.install(loop)
    from twisted.internet import reactor

    # The reactor is never stopped, so the threads of its pool must not keep the process alive.
    reactor.getThreadPool().threadFactory = partial(threading.Thread, daemon=True)
    loop.call_soon(partial(reactor.startRunning, installSignalHandlers=False))
    threading.Thread(target=loop.run_forever, name="scrapy", daemon=True).start()
    return loop


def run(work: Awaitable[T]) -> T:
    return run_with_blocking_jobs(lambda _: work)


def run_with_blocking_jobs(start: Callable[[RunInCaller], Awaitable[T]]) -> T:
    """Run a coroutine on the loop, and wait for it. Meanwhile, do the blocking work that it passes back."""
    loop = event_loop()
    jobs: Queue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = Queue()

    def run_in_caller(function: Callable[[], Any]) -> asyncio.Future[Any]:
        jobs.put((function, future := loop.create_future()))
        return future

    async def main() -> T:
        try:
            return await start(run_in_caller)
        except (SystemExit, KeyboardInterrupt) as error:
            # These would stop the loop itself.
            raise RuntimeError(f"the spider raised {error!r}") from error

    result = asyncio.run_coroutine_threadsafe(main(), loop)
    result.add_done_callback(lambda _: jobs.put(None))
    while job := jobs.get():
        function, future = job
        try:
            loop.call_soon_threadsafe(future.set_result, function())
        except Exception as error:
            loop.call_soon_threadsafe(future.set_exception, error)
    return result.result()
