"""Finding a URL among the requests that have not ended. For people's questions, not for crawling."""

from collections.abc import Iterator

from crawler.frontier.connection import BATCH, Frontier
from crawler.frontier.entries import Entry
from crawler.web.urls import canonical, host_of


def find_unfinished(frontier: Frontier, run: str, url: str) -> tuple[str, Entry] | None:
    """The state, "queued" or "active", and the entry of a request for this URL."""
    wanted = canonical(url)
    for state, entries in (
        ("queued", _queued(frontier, run, host_of(url))),
        ("active", _leased(frontier, run)),
    ):
        for text in entries:
            if canonical((entry := Entry.decode(text.decode())).url) == wanted:
                return state, entry
    return None


def _queued(frontier: Frontier, run: str, host: str) -> Iterator[bytes]:
    for rank in frontier.command("ZRANGE", frontier.key("run", run, "ranks", host), 0, -1):
        # From the back, since requests leave at the front while this reads.
        queue, end = frontier.key("run", run, "queue", rank.decode(), host), -1
        while batch := frontier.command("LRANGE", queue, end - BATCH + 1, end):
            yield from batch
            end -= BATCH


def _leased(frontier: Frontier, run: str) -> Iterator[bytes]:
    waiting = frontier.redis.sscan_iter(frontier.key("run", run, "waiting"), count=BATCH)
    received = (token for token, _ in frontier.redis.zscan_iter(frontier.key("deadlines"), count=BATCH))
    for tokens in (received, waiting):
        for token in tokens:
            its_run, entry = frontier.command("HMGET", frontier.key("lease", token.decode()), "run", "entry")
            if its_run == run.encode():
                yield entry
