"""Ways to interrupt a Scrapy spider's run at a chosen page, and a spider whose state shows the effect."""

import signal
import threading
from collections import Counter

from tests.support.server import held
from tests.support.waiting import eventually

COUNTING = """
        class Spider(Base):
            name = "test"
            page = 1
            uses = {
                "ITEM_PIPELINES": {Lines: 1, AddedLines: 2},
                "FEEDS": {"items.jsonl": {"format": "jsonlines"}, "feed.out": {"format": "csv"}},
            }

            def parse(self, response):
                yield from ({"n": int(text)} for text in response.css("li::text").getall())
                if self.page < 20:
                    self.page += 1
                    yield Request(f"{self.site}/{self.page}")

            def closed(self, reason):
                with open("closed.out", "a") as file:
                    print(reason, self.page, self.stats("item_scraped", "downloader/req"), file=file)
"""


def start_until(both, path, *command):
    """Start a command, and return once the site holds back its answer to `path`, with what lets that go."""
    gate = threading.Event()
    both.site.routes[path] = held(gate, both.site.routes[path])
    started = both.shell.start(*(command or ("run", *both.arguments)))
    eventually(lambda: both.site.hits_of(path), f"a request for {path}")
    return started, gate


def interrupt(both, path):
    running, gate = start_until(both, path)
    running.process.send_signal(signal.SIGINT)
    eventually(lambda: both.shell.status("test")["state"] == "stopped", "the run to stop")
    gate.set()
    running.finish(130)


def kill(both, path):
    running, gate = start_until(both, path)
    for process in (*running.workers(), running.process):
        process.kill()
    gate.set()


def fetched_twice(both):
    return [target for target, count in Counter(both.site.targets()).items() if count > 1]
