"""`crawler.crawl()`, in this process."""

import asyncio
import os
import threading

import pytest

import crawler
from crawler.service.local_run import LocalRun
from tests.support.server import held, html, links
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("in_empty_folder")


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
    def give_up(*_):
        raise crawler.CrawleryError("the workers keep crashing")

    monkeypatch.setattr(LocalRun, "crawl", give_up)
    with (
        pytest.raises(crawler.CrawleryError, match="keep crashing"),
        crawler.crawl(serve({}).url(), name="shop", serial=True, redis=redis_server.url) as crawl,
    ):
        eventually(lambda: crawl._has_ended.is_set())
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


def test_outputs_are_written_and_checks_raise(serve, tmp_path):
    url = serve(tree(3)).url()
    with crawler.crawl(url, rate=0, serial=True, output=tmp_path / "items.jsonl") as crawl:
        assert crawl.wait().status.items == 3
    assert len((tmp_path / "items.jsonl").read_text().splitlines()) == 3
    with pytest.raises(crawler.CheckFailed), crawler.crawl(url, rate=0, serial=True, min_items=4) as crawl:
        list(crawl.items())


def test_a_crawl_in_which_no_page_succeeds_raises(serve):
    with (
        crawler.crawl(serve({}).url(), serial=True) as crawl,
        pytest.raises(crawler.CrawleryError, match="no page succeeded"),
    ):
        list(crawl.items())


def test_secrets_come_from_the_variables_that_run_reads(serve, monkeypatch):
    server = serve(tree(1))
    monkeypatch.setenv("CRAWLERY_HEADER", "X-Key: secret")
    with crawler.crawl(server.url(), serial=True) as crawl:
        crawl.wait()
    assert server.hits_of("/")[0].headers["x-key"] == "secret"


def test_async_code_goes_on_while_it_waits_and_a_cancelled_wait_loses_no_item(serve):
    answer, routes = threading.Event(), tree(6)
    server = serve(routes | {"/5": held(answer, routes["*"])})

    async def read():
        async with crawler.crawl(server.url(), rate=0, workers=1) as crawl:
            items = crawl.items()
            early = [await anext(items) for _ in range(5)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(items), 0.05)
            answer.set()
            return [*early, *[item async for item in items]]

    assert titles(asyncio.run(read())) == list(range(6))


def test_a_parse_function_runs_in_this_process_with_several_fetches_at_once(serve):
    # No page is answered until three are being fetched.
    together, seen, unpicklable = threading.Barrier(3, timeout=60), [], threading.Lock()
    pages = {f"/{n}": lambda _: (together.wait(), html("page"))[1] for n in range(3)}
    server = serve(pages | {"/": html("home", links("/more")), "/more": html("more", links(*pages))})

    def parse(page):
        for link in page.links():
            yield page.follow(link, parse if link.url.endswith("more") else detail)

    def detail(page):
        with unpicklable:
            seen.append(os.getpid())
        yield {"url": page.url}

    with crawler.crawl(server.url(), parse=parse, rate=0, retries=0) as crawl:
        assert sorted(item["url"] for item in crawl) == [server.url(path) for path in pages]
    assert seen == [os.getpid()] * 3


def test_a_named_crawl_that_was_waited_for_begins_a_new_run_next_time(serve):
    site, numbers = serve(tree(3)), []
    for _ in range(2):
        with crawler.crawl(site.url(), name="shop", rate=0, serial=True) as crawl:
            numbers.append(crawl.wait().status.run)
    assert (numbers, len(site.hits_of("/1"))) == ([1, 2], 2)


def test_an_output_stays_in_the_folder_where_the_crawl_began(serve, tmp_path, monkeypatch):
    gate = threading.Event()
    site = serve({"/": held(gate, html("home"))})
    (tmp_path / "other").mkdir()
    with crawler.crawl(site.url(), output="items.jsonl", serial=True) as crawl:
        monkeypatch.chdir("other")
        gate.set()
        crawl.wait()
    assert list(tmp_path.rglob("items.jsonl")) == [tmp_path / "items.jsonl"]


def test_leaving_before_the_outputs_are_written_gives_a_warning(serve, caplog):
    with crawler.crawl(serve(tree(50)).url(), output="items.jsonl", serial=True, rate=1):
        pass
    assert "no output was written" in caplog.text and not os.path.exists("items.jsonl")


def test_a_named_crawl_carries_on_with_parsers_that_a_function_has_made(serve):
    def make_parser():
        def detail(page):
            yield {"title": page.text("title")}

        def parse(page):
            yield from (page.follow(link, detail) for link in page.links())

        return parse

    site = serve({"/": html("home", links("/a", "/b")), "/a": html("a"), "/b": html("b")})
    for max_pages, expected in [(1, []), (3, ["a", "b"])]:
        with crawler.crawl(
            site.url(), parse=make_parser(), name="shop", rate=0, max_pages=max_pages
        ) as crawl:
            assert sorted(item["title"] for item in crawl) == expected
