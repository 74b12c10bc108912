"""Crawls that outlast everything they keep: robots.txt, a host's state, cookies, sessions, DNS and caches."""

import os
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from tests.support.server import Reply, Server, html, links, redirect, text
from tests.support.waiting import eventually

SHORT_LIFETIMES = {"PYTHONPATH": str(Path(__file__).with_name("short_lifetimes"))}
# A lost task costs a lease of 10 s. Nothing else may hold a crawl up for nearly so long.
LONGEST_PAUSE_SECONDS = 15
_SESSION_SECONDS = 5
_CHAINS = 20

MEMBERS_SPIDER = """
    import crawler

    def on_session(session):
        session.post("{origin}/login")

    def on_response(page):
        if page.status == 401:
            raise crawler.SessionExpired

    def parse(page):
        yield {{"title": page.text("title")}}
        yield from map(page.follow, page.links())
"""


class AgeingSite(Server):
    """Chains of pages, in which each page has the only link to the next. Its robots.txt is slow and moody."""

    def __init__(self, pages, chance, *, needs_login=False):
        self.pages, self._chance, self._needs_login = pages, chance, needs_login
        self._sessions = {}
        rules = replace(text("User-agent: *\nDisallow: /private"), delay=0.1)
        super().__init__(
            {"/robots.txt": self._robots, "/rules": rules, "/login": self._log_in, "*": self._page}
        )
        # With a name, the crawler has something to look up.
        self.origin = f"http://localhost:{self.port}"
        self._has_just_failed = False

    def _robots(self, hit):
        self._has_just_failed = not self._has_just_failed and self._chance.random() < 0.2
        return (
            Reply(status=503)
            if self._has_just_failed
            else self._chance.choice([redirect("/rules"), self.routes["/rules"]])
        )

    def _log_in(self, hit):
        cookie = f"sid={os.urandom(4).hex()}"
        self._sessions[cookie] = hit.time + _SESSION_SECONDS
        return html("welcome", "", f"Set-Cookie: {cookie}")

    def _page(self, hit):
        cookies = hit.headers.get("cookie", "").split("; ")
        if self._needs_login and not any(self._sessions.get(cookie, 0) > hit.time for cookie in cookies):
            return Reply(status=401)
        number = int(hit.target[1:])
        following = range(1, _CHAINS + 1) if number == 0 else [number + _CHAINS]
        targets = ["/0", "/private", *(f"/{to}" for to in following if to < self.pages)]
        return html(str(number), links(*targets), f"Set-Cookie: seen{number % 7}=1; Max-Age=1")

    def page_times(self):
        return [hit.time for hit in self.hits if hit.target[1:].isdecimal()]


@dataclass(frozen=True)
class Result:
    name: str
    pages: int
    lost: int
    doubled: int
    forbidden: int
    robots_fetches: int
    logins: int
    # The longest time between two pages, while a command was running the crawl.
    longest_pause: float

    def misses(self):
        found = [
            f"{name}: {getattr(self, name)}"
            for name in ("lost", "doubled", "forbidden")
            if getattr(self, name)
        ]
        if self.longest_pause > LONGEST_PAUSE_SECONDS:
            found.append(f"a pause of {self.longest_pause:.0f} s")
        if self.robots_fetches < 3:
            found.append("robots.txt hardly expired")
        return [f"{self.name}: {miss}" for miss in found]


def crawl_while_all_expires(shell, pages, *, rate, stops, seed, flags=()):
    """Two crawls share a host. Both are stopped `stops` times, and resumed once everything has expired."""
    chance = random.Random(seed)
    shell.environment |= SHORT_LIFETIMES
    with AgeingSite(pages, chance) as public, AgeingSite(pages, chance, needs_login=True) as members:
        spider = shell.write("members.py", MEMBERS_SPIDER.format(origin=members.origin))
        sites = {"public": public, "members": members}
        targets = {"public": [public.url("/0")], "members": [spider, members.url("/0"), "--sessions", 2]}
        flags = (
            "--workers",
            2,
            "--rate",
            rate,
            "--retry-delay",
            0.2,
            "--retries",
            5,
            "--spiders",
            ".",
            *flags,
        )
        starts = []
        for stop in range(1, stops + 2):
            starts.append(time.time())
            commands = [
                shell.start("run", *target, *flags, "--name", name, "-o", f"{name}.jsonl")
                for name, target in targets.items()
            ]
            goal = pages * stop // (stops + 1)
            if stop > stops:
                for command in commands:
                    command.finish(seconds=120 + 8 * pages / rate)
                break
            eventually(lambda: len(set(public.targets())) >= goal, f"{goal} pages", 120 + 8 * pages / rate)  # noqa: B023
            for command in commands:
                command.process.send_signal(signal.SIGINT)
            for command in commands:
                command.finish(code=130)
            stopped_at = time.time()
            eventually(lambda: time.time() > stopped_at + 3, "robots.txt to expire")  # noqa: B023
        return [
            _result(name, site, shell.read_items(f"{name}.jsonl"), starts) for name, site in sites.items()
        ]


def _result(name, site, items, starts):
    given = Counter(int(item["title"]) for item in items)
    pauses = [
        later - max([earlier, *(start for start in starts if start < later)])
        for earlier, later in pairwise(site.page_times())
    ]
    return Result(
        name,
        site.pages,
        lost=len(set(range(site.pages)) - given.keys()),
        doubled=given.total() - len(given),
        forbidden=len(site.hits_of("/private")),
        robots_fetches=len(site.hits_of("/robots.txt")),
        logins=len(site.hits_of("/login")),
        longest_pause=max(pauses),
    )
