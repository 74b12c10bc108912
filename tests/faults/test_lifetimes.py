"""Crawls that run for longer than what they keep, and crawls that are stuck."""

import pytest

from tests.support.lifetimes import SHORT_LIFETIMES, crawl_while_all_expires
from tests.support.server import html, links
from tests.support.waiting import eventually

# Every claim puts its request back, which is how a bug in the frontier would look.
GOING_IN_CIRCLES = """
    from crawler.frontier.redis.frontier import RedisFrontier

    claim = RedisFrontier.claim
    RedisFrontier.claim = lambda frontier, task, *rest: (
        frontier.requeue(task, 0.3) if task.url.endswith("/never") else claim(frontier, task, *rest)
    )

    def parse(page):
        yield from map(page.follow, page.links())
"""


@pytest.mark.parametrize("scheduler", ["queued", pytest.param("simple", marks=pytest.mark.long)])
def test_crawls_that_outlast_every_lifetime_lose_nothing_and_never_stall(shell, scheduler):
    results = crawl_while_all_expires(shell, 200, rate=30, stops=1, seed=1, flags=("--scheduler", scheduler))
    assert [miss for result in results for miss in result.misses()] == []


def test_a_crawl_that_is_stuck_says_so_and_its_command_ends_with_an_error(shell, serve):
    shell.environment |= SHORT_LIFETIMES
    site = serve({"/": html("home", links("/never"))})
    run = shell.start(
        "run", shell.write("circles.py", GOING_IN_CIRCLES), site.url(), "--name", "c", "--workers", 1
    )
    eventually(lambda: "This crawl is stuck" in run.stderr, "a worker's warning", seconds=120)
    assert "it is stuck: no request has ended for" in shell.status("c")["waiting_for"][0]
    assert "error: the crawl has stopped, and the same command resumes it" in run.finish(code=1).stderr
    assert shell.status("c")["queued"] == 1
