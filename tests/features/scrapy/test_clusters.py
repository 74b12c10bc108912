"""A Scrapy spider on a cluster, in one worker or spread over all."""

import threading

import pytest

from tests.support.redis_server import cut_log, log_size
from tests.support.scrapy_interruptions import COUNTING, start_until
from tests.support.scrapy_runs import indexed_pages, numbered_pages
from tests.support.server import held
from tests.support.waiting import eventually


@pytest.mark.long
def test_a_spread_spider_runs_on_every_worker_and_outlasts_the_death_of_one(compare, cluster_shell):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Database: 1}, "CRAWLERY_SPREAD": True}

            def parse(self, response):
                Path(f"{os.getpid()}.worker").touch()
                yield from super().parse(response)
        """,
        lambda: indexed_pages(range(300)),
    )
    expected = both.under_scrapy()
    both.shell.run("seed", *both.arguments, "--rate", 50)
    workers = both.shell.start("worker", "--workers", 2)
    marks = eventually(
        lambda: len(found := [*both.shell.folder.glob("*.worker")]) == 2 and found, "two workers"
    )
    next(worker for worker in workers.workers() if str(worker.pid) == marks[0].stem).kill()
    both.shell.run("wait", "test")
    assert both.stored().items == expected.items
    assert set(both.stored().files["items.db"]) == set(expected.files["items.db"])


@pytest.mark.long
def test_on_a_cluster_one_worker_runs_the_spider_through_a_loss_of_rediss_last_writes(
    compare, cluster_shell, redis_server
):
    both = compare(COUNTING, lambda: numbered_pages(20))
    expected = both.under_scrapy()
    both.site.routes["/14"] = held(second_gate := threading.Event(), both.site.routes["/14"])
    both.shell.start("worker", "--workers", 1)
    both.shell.run("seed", *both.arguments)
    _, first_gate = start_until(both, "/8", "worker", "--workers", 1)
    mark = log_size(redis_server.folder)
    first_gate.set()
    eventually(lambda: both.site.hits_of("/14"), "the crawl to go on")
    redis_server.kill()
    cut_log(redis_server.folder, mark)
    redis_server.start()
    second_gate.set()
    both.shell.run("wait", "test")
    assert both.stored() == expected
