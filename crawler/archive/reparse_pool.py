"""Processes that replay pages, each one at a time, so that a page that kills one costs no other page.

They talk over private sockets, and end when those close. Run as a module, this is one of them.
"""

import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import SimpleQueue

from crawler.archive.replay import replay
from crawler.engine import endings
from crawler.engine.endings import Ending
from crawler.errors import CrawleryError
from crawler.frontier.entries import QueuedRequest
from crawler.model.capture import Capture
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.options import Options
from crawler.spiders.loading import find_spider
from crawler.spiders.spider import Spider, SpiderSource

Replayed = tuple[Record, Ending]


class ReplayPool:
    def __init__(self, size: int, spider: Spider, options: Options) -> None:
        setup = spider.source, [spider.path.parent] if spider.path else [], options
        self._children = [_Child(setup) for _ in range(size)]
        self._idle: SimpleQueue[_Child] = SimpleQueue()
        for child in self._children:
            self._idle.put(child)
        self._threads = ThreadPoolExecutor(size)

    def submit(self, entry: QueuedRequest, capture: Capture | None) -> Future[Replayed]:
        return self._threads.submit(self._replay, entry, capture)

    def _replay(self, entry: QueuedRequest, capture: Capture | None) -> Replayed:
        child = self._idle.get()
        try:
            return child.replay(entry, capture)
        finally:
            self._idle.put(child)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            child.kill()
        self._threads.shutdown()
        for child in self._children:
            child.close()


class _Child:
    def __init__(self, setup: tuple[SpiderSource, list[Path], Options]) -> None:
        self._setup = setup
        self._is_wanted = True
        self._start()

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps a user's own crawler.py from being imported in this package's place.
                [sys.executable, "-P", "-u", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # What a spider prints must not mix with items on standard output.
                stdout=sys.stderr,
                start_new_session=True,
            )
        self._is_ready = False

    def replay(self, entry: QueuedRequest, capture: Capture | None) -> Replayed:
        if not self._is_ready:
            self._load_spider()
        try:
            self._pipe.send((entry, capture))
            replayed: Replayed = self._pipe.recv()
            return replayed
        except (EOFError, OSError):
            is_late = self._process.wait() == -signal.SIGALRM
        self.close()
        if self._is_wanted:
            self._start()
        why = (
            "its parser ran for longer than parse_timeout" if is_late else "it killed the process parsing it"
        )
        ending = Ending("failed", "crashed", why)
        return endings.record_of(entry, ending, 1, capture.fetched_at if capture else 0.0), ending

    def _load_spider(self) -> None:
        try:
            self._pipe.send(self._setup)
            problem = self._pipe.recv()
        except (EOFError, OSError):
            problem = (
                "a process died while loading the spider; check what the spider does when it is imported"
            )
        if problem:
            raise CrawleryError(problem)
        self._is_ready = True

    def kill(self) -> None:
        self._is_wanted = False
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()


def _serve(pipe: Connection) -> None:
    source, folders, options = pipe.recv()
    try:
        spider = find_spider(source, folders)
    except CrawleryError as error:
        return pipe.send(str(error))
    pipe.send(None)
    while True:
        entry, capture = pipe.recv()
        # With no handler, the alarm ends the process even while it is stuck in C.
        signal.setitimer(signal.ITIMER_REAL, options.parse_timeout)
        record, ending = replay(entry, capture, spider, options)
        signal.setitimer(signal.ITIMER_REAL, 0)
        # A request still holds its parser, which cannot be sent.
        requests = [Request.restore(one.url, one.extras()) for one in ending.output.requests]
        ending.output = replace(ending.output, requests=requests)
        pipe.send((record, ending))


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit()
