"""A crawl to do faults to, the site that it crawls, and the reckoning at its end."""

import os
import random
import shlex
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

import psutil

from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.status import read_status
from crawler.model.queued_request import QueuedRequest
from crawler.runtime.settings import Settings
from tests.support.frontiers import stored_leases
from tests.support.server import NOT_FOUND, Server, html, links
from tests.support.sites import most_within
from tests.support.waiting import eventually

# Added to every crawl that meets a fault, as in FAULT_FLAGS="--dedup bloom" pytest tests/faults
EXTRA_FLAGS = shlex.split(os.environ.get("FAULT_FLAGS", ""))
SEED = int(os.environ.get("FAULT_SEED", "1"))
RECOVERY_SECONDS = 30

SPIDER = """
    import ctypes
    import os
    import signal
    from contextlib import suppress
    from pathlib import Path

    from crawler.frontier.redis.leases import Lease

    TRIGGER = Path(__file__).with_name("die-after-commit")
    commit = Lease.commit

    def commit_and_perhaps_die(*arguments, **named):
        admitted = commit(*arguments, **named)
        if admitted.released:
            try:
                TRIGGER.unlink()
            except FileNotFoundError:
                return admitted
            os.kill(os.getpid(), signal.SIGKILL)
        return admitted

    # No signal from outside could be aimed at so short a moment.
    Lease.commit = commit_and_perhaps_die

    def parse(page):
        for name, crash in (("segfault", lambda: ctypes.string_at(0)), ("exit", lambda: os._exit(0))):
            with suppress(FileNotFoundError):
                # A page that had crashed twice would rightly fail.
                if not (mark := TRIGGER.with_name(f"crashed-{page.text('title')}")).exists():
                    TRIGGER.with_name(name).rename(mark)
                    crash()
        yield {"page": int(page.text("title"))}
        for link in page.links():
            yield page.follow(link, parse)
"""


class GrowingSite(Server):
    """Chains of pages, in which each page has the only link to the next, so a lost link loses pages.

    The chains grow until `end_at` is called, so that every fault finds a crawl at work.
    """

    def __init__(self, chains):
        self.pages = set(range(chains + 1))
        self._chains = chains
        self._size = float("inf")
        self._next = {0: list(range(1, chains + 1))}
        self._traps = SimpleQueue()
        self._growing = threading.Lock()
        # Answers to give in place of the next new pages, each once.
        self.mishaps = []
        super().__init__({"/robots.txt": NOT_FOUND, "*": self._page})

    def end_at(self, size=0):
        self._size = size

    def _page(self, hit):
        number = int(hit.target[1:])
        with self._growing:
            if is_first := number not in self._next:
                self._next[number] = [number + self._chains] if len(self.pages) < self._size else []
                self.pages.update(self._next[number])
            if is_first and self.mishaps:
                return self.mishaps.pop()
        if is_first:
            self._wait_if_trapped(hit)
        targets = [0, max(0, number - self._chains), *self._next[number]]
        return replace(html(str(number), links(*(f"/{target}" for target in targets))), delay=0.01)

    def _wait_if_trapped(self, hit):
        try:
            caught, released = self._traps.get_nowait()
        except Empty:
            return
        caught.put(hit)
        released.wait()

    @contextmanager
    def catching(self):
        """Gives the request for the next new page, which is not answered until the block ends."""
        caught, released = SimpleQueue(), threading.Event()
        self._traps.put((caught, released))
        try:
            yield caught.get(timeout=60)
        finally:
            released.set()

    @property
    def reached(self):
        return len(self._next)


@dataclass(frozen=True)
class Reckoning:
    pages: int
    lost: int
    doubled: int
    fetched_twice: int
    status: dict
    records: int
    # The most requests that the site got in any span of so many seconds.
    busiest: dict[int, int]
    rate: int
    connections: int

    def allowed_in(self, seconds):
        """The rate spaces the starts of requests, give or take 10 ms.

        Each connection's request may arrive late, among others, but no more than that.
        """
        return int(self.rate * (seconds + 0.01)) + 1 + self.connections

    def misses(self):
        found = [f"{name}: {n}" for name, n in (("lost", self.lost), ("doubled", self.doubled)) if n]
        expected = {"state": "finished", "queued": 0, "active": 0, "failed": 0, "skipped": 0}
        expected |= dict.fromkeys(("discovered", "done", "items", "records"), self.pages)
        counts = self.status | {"records": self.records}
        found += [f"{name} is {counts[name]}, not {n}" for name, n in expected.items() if counts[name] != n]
        for seconds, requests in self.busiest.items():
            if requests > self.allowed_in(seconds):
                found.append(f"{requests} requests in {seconds} s, at a rate of {self.rate}")
        return found


class Victim:
    """A crawl of `site`, on the shell's Redis. `start` gives it a `crawlery run` with two workers."""

    name = "victim"

    def __init__(self, shell, site, scheduler, *, rate=25, connections=24, seed=SEED):
        self.shell, self.site, self.rate, self.connections = shell, site, rate, connections
        self.chance = random.Random(seed)
        self.state = shell.folder.resolve() / ".crawlery"
        settings = Settings(self.state, shell.environment.get("CRAWLERY_REDIS_URL"))
        self.redis = RedisConnection(settings.redis_url)
        self.arguments = [shell.write("spider.py", SPIDER), site.url("/0"), "--name", self.name]
        self.arguments += ["--scheduler", scheduler, "--rate", rate, "--host-concurrency", connections]
        self.arguments += EXTRA_FLAGS
        self.run = None
        # For each page that was caught in a worker, the seconds until it was asked for again.
        self.recoveries = []

    def start(self):
        self.run = self.shell.start("run", *self.arguments, "--workers", 2, "-o", "items.jsonl")
        self._await_workers()

    def suffer(self, fault):
        """Do a fault at a random moment, and wait until the crawl moves again."""
        if self.run:
            self._await_workers()
        self.await_pages(self.chance.randint(3, 15))
        fault(self)
        self.await_pages(3)

    def status(self):
        return read_status(self.redis, runs.find(self.redis, self.name).id)

    def await_pages(self, more):
        goal = self.site.reached + more

        def has_moved():
            self._said()
            return self.site.reached >= goal

        eventually(has_moved, f"{more} more pages", seconds=90, every=0.01)

    def await_refetch(self, page):
        """Call this the moment that the page's worker has been struck."""
        struck_at = time.time()
        again = eventually(lambda: self.site.hits_of(page.target)[1:], f"{page.target} to be fetched again")
        self.recoveries.append(again[0].time - struck_at)
        assert self.recoveries[-1] < RECOVERY_SECONDS

    def await_store_problem(self, word):
        key = self.redis.key(Key.RUN, run=runs.find(self.redis, self.name).id)
        self.redis.command("HDEL", key, "store_problem")
        eventually(
            lambda: word.encode() in (self.redis.command("HGET", key, "store_problem") or b""),
            f'a problem of the store with "{word}" in it',
        )

    def holder_of(self, page):
        """The worker process that is fetching this page."""
        for lease in self.redis.with_retries(lambda: stored_leases(self.redis.client)):
            if QueuedRequest.decode(lease["entry"]).url == self.site.url(page.target):
                return next(p for p in self.run.workers() if lease["worker"].startswith(_name(p)))
        raise AssertionError(f"no worker is fetching {page.target}")

    def redis_process(self):
        pid = self.redis.command("INFO", "server")["process_id"]
        return next(process for process in self.shell.processes() if process.pid == pid)

    def redis_monitor(self):
        def only_monitor():
            found = [
                p for p in self.shell.processes() if any(w.endswith("embedded/monitor.py") for w in _words(p))
            ]
            return len(found) == 1 and found[0]

        return eventually(only_monitor, "a monitor")

    def finish(self, pages=0):
        """Let the site end once it has this many pages, and hold what was exported against it."""
        self.site.end_at(pages)
        if self.run:
            self.run.finish(seconds=120 + 4 * pages / self.rate)
            items = self.shell.read_items("items.jsonl")
        else:
            self.shell.run("wait", self.name)
            items = self.shell.items(self.name)
        self.redis.close()
        exported = Counter(item["page"] for item in items)
        fetched = Counter(self.site.targets())
        return Reckoning(
            pages=len(self.site.pages),
            lost=len(self.site.pages - exported.keys()),
            doubled=exported.total() - len(exported),
            fetched_twice=sum(n > 1 for n in fetched.values()),
            status=self.shell.status(self.name),
            records=len(self.shell.records(self.name)),
            busiest={seconds: most_within(self.site.hits, seconds) for seconds in (1, 10)},
            rate=self.rate,
            connections=self.connections,
        )

    def _said(self):
        assert not self.run or self.run.process.poll() is None, f"`run` ended too soon:\n{self.run.stderr}"
        return self.run and self.run.stderr

    def _await_workers(self):
        eventually(lambda: self._said() and self._ready_workers() >= 2, "two workers", seconds=120)

    def _ready_workers(self):
        members = b" ".join(self.redis.command("ZRANGE", self.redis.key(Key.WORKERS), 0, -1)).decode()
        return sum(_name(process) in members for process in self.run.workers())


def _name(process):
    """The start of the name under which the worker is known to Redis."""
    try:
        return f"{process.name()}@"
    except psutil.Error:
        return "ended@"


def _words(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
