"""`crawler.crawl()`, in this process."""

import os
import threading

import psutil
import pytest

import crawler
from crawler.cluster.runner import CrawlRunner
from tests.support.server import held
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CRAWLERY_")]:
        monkeypatch.delenv(name)
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def test_items_stream_while_the_crawl_runs_and_nothing_is_kept(serve, tmp_path):
    answer, routes = threading.Event(), tree(6)
    server = serve(routes | {"/5": held(answer, routes["*"])})
    with crawler.crawl(server.url(), rate=0, workers=1) as crawl:
        items = crawl.items()
        early = [next(items) for _ in range(5)]
        assert crawl.stats()["state"] == "running"
        answer.set()
        assert titles([*early, *items]) == list(range(6))
    assert (crawl.stats()["state"], crawl.stats()["items"]) == ("finished", 6)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(crawler.CrawleryError, match="inside the `with` block"):
        next(crawl.items())


def test_a_named_crawl_that_was_left_early_carries_on_and_then_starts_its_next_run(serve):
    server = serve(tree(30))
    with crawler.crawl(server.url(), name="shop", rate=2, serial=True) as crawl:
        next(crawl.items())
    assert crawl.stats()["state"] == "stopped"
    with crawler.crawl(server.url(), name="shop", rate=0, serial=True) as crawl:
        assert titles(crawl.items()) == list(range(30))
    assert len(page_hits(server)) == 30
    with crawler.crawl(server.url(), name="shop", rate=0, serial=True, max_pages=1) as crawl:
        assert (titles(crawl.items()), crawl.stats()["run"]) == ([0], 2)


def test_stop_ends_the_items_and_an_unnamed_crawl_leaves_a_shared_redis_clean(serve, redis_server):
    server = serve(tree(100))
    with crawler.crawl(server.url(), rate=2, serial=True, redis=redis_server.url) as crawl:
        next(crawl.items())
        crawl.stop()
        assert titles(crawl.items()) == list(range(len(page_hits(server))))
    assert redis_server.client.keys("*run:*") == []


def test_a_crawl_that_breaks_is_stopped_and_says_so_though_no_item_is_read(serve, redis_server, monkeypatch):
    def give_up(_):
        raise crawler.CrawleryError("the workers keep crashing")

    monkeypatch.setattr(CrawlRunner, "crawl", give_up)
    with (
        pytest.raises(crawler.CrawleryError, match="keep crashing"),
        crawler.crawl(serve({}).url(), name="shop", serial=True, redis=redis_server.url) as crawl,
    ):
        eventually(lambda: not crawl._thread.is_alive())
        assert crawl._cluster.find("shop").state == "stopped"
    with pytest.raises(crawler.CrawleryError, match="keep crashing"):
        crawl.stats()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rte": 2}, 'did you mean "rate"'),
        ({"rate": "fast"}, "must be a number"),
        ({"workers": -1}, "at least"),
        ({"workers": 1.5}, "a whole number"),
        ({"name": 5}, "letters, digits"),
        ({"seeds": ["gone.txt"]}, 'cannot read the seeds in "gone.txt"'),
        ({"arguments": ["size=m"]}, "as a dict"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(serve, options, words):
    with pytest.raises(crawler.CrawleryError, match=words):
        crawler.crawl(serve({}).url(), **options)
