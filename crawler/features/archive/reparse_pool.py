"""The processes of a reparse. Each parses one page at a time, so a page that kills one costs no other page.

A child process runs this module, and ends when the socket to its parent closes.
"""

import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue

from crawler.engine.interpret import outcome_of
from crawler.engine.page_hooks import RunParts, assemble
from crawler.errors import CrawleryError
from crawler.features.archive.replay import replay
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.capture import Capture
from crawler.model.download import Download
from crawler.model.request import Request
from crawler.options import Options
from crawler.reasons import Reason
from crawler.spiders.loading import find_spider
from crawler.spiders.spider import Spider


class ReparsePool:
    def __init__(self, size: int, spider: Spider, options: Options, scope: set[str]) -> None:
        """`scope` is the frontier's, and may grow."""
        self.size = size
        self._children = [_Child(spider, options, scope) for _ in range(size)]
        self._idle: SimpleQueue[_Child] = SimpleQueue()
        for child in self._children:
            self._idle.put(child)
        self._threads = ThreadPoolExecutor(size)

    def submit(self, claim: Claim, capture: Capture | None) -> Future[Outcome]:
        return self._threads.submit(self._replay, claim, capture)

    def _replay(self, claim: Claim, capture: Capture | None) -> Outcome:
        child = self._idle.get()
        try:
            return child.replay(claim, capture)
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
    def __init__(self, spider: Spider, options: Options, scope: set[str]) -> None:
        self._scope = scope
        self._settings = spider.source, [spider.path.parent] if spider.path else [], options
        self._should_restart = True
        self._start()

    def _start(self) -> None:
        self._pipe, child_end = Pipe()
        with child_end:
            self._process = subprocess.Popen(
                # -P keeps a user's own crawler.py from being imported in this package's place.
                [sys.executable, "-P", "-u", "-m", __name__, str(child_end.fileno())],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.DEVNULL,
                # What a spider prints must not mix with items on standard output.
                stdout=sys.stderr,
                start_new_session=True,
            )
        self._has_spider, self._sent_scope_size = False, 0

    def replay(self, claim: Claim, capture: Capture | None) -> Outcome:
        if not self._has_spider:
            self._load_spider()
        grown_scope = self._scope.copy() if len(self._scope) > self._sent_scope_size else set()
        self._sent_scope_size = len(grown_scope) or self._sent_scope_size
        try:
            self._pipe.send((claim, capture, grown_scope))
            outcome: Outcome = self._pipe.recv()
            return outcome
        except (EOFError, OSError):
            timed_out = self._process.wait() == -signal.SIGALRM
        self.close()
        if self._should_restart:
            self._start()
        if capture:
            claim = replace(claim, started_at=capture.fetched_at)
        detail = (
            "its parser ran for longer than parse_timeout"
            if timed_out
            else "it killed the process parsing it"
        )
        return outcome_of(claim, Download(), "failed", Reason.CRASHED, detail)

    def _load_spider(self) -> None:
        try:
            self._pipe.send(self._settings)
            problem = self._pipe.recv()
        except (EOFError, OSError):
            problem = (
                "a process died while loading the spider; check what the spider does when it is imported"
            )
        if problem:
            raise CrawleryError(problem)
        self._has_spider = True

    def kill(self) -> None:
        self._should_restart = False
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
    # No request is sent, so on_request has nothing to do, and may lack the keys that it signs with.
    spider.hooks = replace(spider.hooks, on_request=None)
    scope: set[str] = set()
    features = assemble(RunParts(spider, options, lambda names: not scope.isdisjoint(names), is_reparse=True))
    pipe.send(None)
    while True:
        claim, capture, grown_scope = pipe.recv()
        scope.update(grown_scope)
        # The alarm has no handler, so it ends the process even while that is stuck in C.
        signal.setitimer(signal.ITIMER_REAL, options.parse_timeout)
        outcome = replay(claim, capture, spider, options, features)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pipe.send(_for_parent(outcome))


def _for_parent(outcome: Outcome) -> Outcome:
    """Leave out the body, which a commit does not need, and functions and errors, which cannot be pickled."""
    requests = [Request.restore(request.url, request.extras()) for request in outcome.output.requests]
    output = replace(outcome.output, requests=requests)
    return replace(outcome, download=Download(), output=output, error=None, on_error_failure=None, page=None)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit()
