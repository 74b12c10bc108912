"""A run that is interrupted, retried or spread over workers ends as an unbroken run does under Scrapy."""

import signal
import threading
from collections import Counter

import pytest

from tests.support.rabbitmq import RabbitMQ
from tests.support.redis_server import cut_log, log_size
from tests.support.scrapy_runs import indexed_pages, numbered_pages
from tests.support.server import Reply, held, in_turn, text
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


@pytest.mark.parametrize(
    ("end", "in_flight"), [(interrupt, []), pytest.param(kill, ["/8"], marks=pytest.mark.long)]
)
def test_the_same_command_gives_an_unbroken_runs_results(compare, end, in_flight):
    both = compare(COUNTING, lambda: numbered_pages(20))
    expected = both.under_scrapy()
    end(both, "/8")
    assert both.under_crawlery() == expected and len(expected.items) == 60
    assert fetched_twice(both) == in_flight
    assert "a pipeline that writes to another system sees their items again" in both.done.stderr


def test_a_worker_that_is_killed_twice_is_replaced_by_one_that_replays(compare):
    both = compare(COUNTING, lambda: numbered_pages(20))
    expected = both.under_scrapy()
    both.site.routes["/14"] = held(second_gate := threading.Event(), both.site.routes["/14"])
    running, first_gate = start_until(both, "/8")
    for gate, path in ((first_gate, "/8"), (second_gate, "/14")):
        eventually(lambda path=path: both.site.hits_of(path), f"a request for {path}")
        [worker] = running.workers()
        worker.kill()
        gate.set()
    running.finish()
    assert (both.stored(), fetched_twice(both)) == (expected, ["/8", "/14"])
    assert [both.shell.status("test")[name] for name in ("done", "items", "discovered")] == [20, 60, 20]


def test_a_stopped_run_exports_only_what_the_pipelines_have_passed(compare):
    both = compare("""
        class Censor:
            def process_item(self, item):
                del item["private"]
                return item

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Censor: 1}}

            def parse(self, response):
                for value in super().parse(response):
                    yield value | {"private": "secret"} if isinstance(value, dict) else value
    """)
    expected = both.under_scrapy()
    interrupt(both, "/2")
    assert both.stored().items == expected.items[:6]


@pytest.mark.parametrize("remembers_in", ["pipeline", "spider"])
def test_what_remembers_its_work_in_a_database_loses_no_item_in_a_replay(compare, remembers_in):
    both = compare(
        f"""
        class Unique(Database):
            def process_item(self, item):
                if self.connection.execute("select 1 from items where n = ?", [item["n"]]).fetchone():
                    raise DropItem("it is known")
                return super().process_item(item)

        class Spider(Base):
            name = "test"
            uses = {{"ITEM_PIPELINES": {{Unique: 1, AddedLines: 2, Lines: 3}}, "CONCURRENT_REQUESTS": 1}}

            async def start(self):
                known = {{n // 100 for (n,) in sqlite3.connect("items.db").execute("select n from items")}}
                for n in range(1, 7):
                    if {remembers_in == "pipeline"} or n not in known:
                        yield Request(f"{{self.site}}/{{n}}")

            def parse(self, response):
                return [value for value in super().parse(response) if isinstance(value, dict)]
        """,
        lambda: numbered_pages(6),
    )
    expected = both.under_scrapy()
    interrupt(both, "/3")
    assert (both.under_crawlery(), fetched_twice(both)) == (expected, [])


@pytest.mark.parametrize("writer", ["Database", "InBatches"])
def test_a_pipeline_behind_one_that_looks_in_the_database_loses_and_doubles_no_item(compare, writer):
    both = compare(
        f"""
        class Unknown:
            def process_item(self, item):
                database = sqlite3.connect("items.db")
                if database.execute("select 1 from items where n = :n", item).fetchone():
                    raise DropItem("it is known")
                return item

        class InBatches(Database):
            waiting = []

            def process_item(self, item):
                self.waiting.append(item)
                if len(self.waiting) == 4:
                    self.flush()
                return item

            def flush(self):
                self.connection.executemany("insert into items values (:n)", self.waiting)
                self.waiting.clear()

            def close_spider(self):
                self.flush()

        class Total:
            total = 0

            def process_item(self, item):
                self.total += 1
                return item

            def close_spider(self):
                report("total", self.total)

        class Spider(Base):
            name = "test"
            uses = {{"ITEM_PIPELINES": {{Unknown: 1, {writer}: 2, Total: 3, AddedLines: 4}}}}
        """,
        lambda: numbered_pages(6),
    )
    expected = both.under_scrapy()
    interrupt(both, "/3")
    assert both.under_crawlery() == expected and expected.reported("total") == 18


def test_a_callback_that_makes_each_request_only_once_loses_none_in_a_replay(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"CONCURRENT_REQUESTS": 1}

            def parse(self, response):
                for value in super().parse(response):
                    if isinstance(value, dict):
                        yield value
                    elif not (mark := Path(value.url.rpartition("/")[2] + ".requested")).exists():
                        mark.touch()
                        yield value
        """,
        lambda: indexed_pages(range(6)),
    )
    expected = both.under_scrapy()
    interrupt(both, "/p3")
    assert (both.under_crawlery(), fetched_twice(both), len(expected.items)) == (expected, [], 6)


def test_urls_and_items_that_hold_the_time_are_not_doubled_by_a_replay(compare):
    pages = numbered_pages(6)
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Lines: 1}}

            def parse(self, response):
                for value in super().parse(response):
                    if isinstance(value, dict):
                        yield value | {"at": time.time()}
                    elif value.url.endswith("/4"):
                        yield value
                    else:
                        yield value.replace(url=f"{value.url}?_={time.time_ns() // 1_000_000}")
        """,
        lambda: pages | {"*": lambda hit: pages[hit.target.partition("?")[0]]},
    )
    expected = both.under_scrapy()
    interrupt(both, "/4")
    results = both.under_crawlery()
    assert (results.files, len(results.items), len(both.site.hits)) == (expected.files, 18, 6)


def test_another_programs_lines_in_a_shared_file_outlast_a_replay(compare):
    both = compare(COUNTING, lambda: numbered_pages(20))
    expected = both.under_scrapy().files["AddedLines.out"]
    both.site.routes["/4"] = lambda _, page=both.site.routes["/4"]: add_line() or page

    def add_line():
        with (both.shell.folder / "AddedLines.out").open("a") as file:
            file.write("theirs\n")

    interrupt(both, "/8")
    assert both.under_crawlery().files["AddedLines.out"] == [*expected, "theirs"]


def test_after_retry_each_kind_of_pipeline_has_what_an_unbroken_run_gives_it(compare):
    both = compare(
        """
        class Unique:
            def __init__(self):
                self.seen = set()

            def process_item(self, item):
                if item["n"] in self.seen:
                    raise DropItem("it is known")
                self.seen.add(item["n"])
                return item

        class Doubling(Lines):
            def process_item(self, item):
                item["n"] *= 2
                return super().process_item(item)

        class Recreating(Database):
            def open_spider(self):
                sqlite3.connect("items.db").execute("DROP TABLE IF EXISTS items")
                super().open_spider()

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Lines: 1, Unique: 2, Doubling: 3, Recreating: 4}, "RETRY_TIMES": 0}
            uses["FEEDS"] = {"items.jsonl": {"format": "jsonlines"}, "feed.out": {"format": "csv"}}
        """,
        lambda: indexed_pages([1, 2, 3, 1, 2, 3]),
    )
    expected = both.under_scrapy()
    both.site.routes["/p0"] = in_turn(Reply(status=500), both.site.routes["/p0"])
    both.under_crawlery()
    both.shell.run("retry", "test")
    assert both.under_crawlery() == expected and expected.files["items.db"] == [2, 4, 6]


def test_retry_mends_a_pipeline_that_could_not_write_as_it_closed(compare):
    both = compare("""
        class AtTheEnd(Database):
            waiting = []

            def process_item(self, item):
                self.waiting.append(item)
                return item

            def close_spider(self):
                if Path("broken").exists():
                    raise sqlite3.OperationalError("database is locked")
                for item in self.waiting:
                    super().process_item(item)

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {AtTheEnd: 1}}
    """)
    expected = both.under_scrapy()
    broken = both.shell.folder / both.shell.write("broken", "")
    assert both.under_crawlery().items == expected.items
    assert "while the pipelines closed" in both.done.stderr
    broken.unlink()
    both.shell.run("retry", "test")
    assert (both.under_crawlery(), both.failures(), fetched_twice(both)) == (expected, {}, [])


def test_files_are_as_in_an_unbroken_run_after_an_interruption_and_a_retry_of_a_failed_download(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1, Database: 2}}
            uses |= {"FILES_STORE": "downloads", "RETRY_TIMES": 0}

            def parse(self, response):
                for value in super().parse(response):
                    is_item = isinstance(value, dict)
                    yield value | {"file_urls": [f"{self.site}/{value['n']}.txt"]} if is_item else value
        """,
        lambda: numbered_pages(4, 1) | {"*": lambda hit: text(hit.target)},
    )
    expected = both.under_scrapy()
    both.site.routes["/400.txt"] = in_turn(Reply(status=500), text("/400.txt"))
    interrupt(both, "/3")
    inserted = both.under_crawlery().files["items.db"]
    assert list(both.failures()) == ["/400.txt"]
    both.shell.run("retry", "test")
    results = both.under_crawlery()
    assert (results.items, results.files) == (expected.items, expected.files | {"items.db": inserted})
    assert (fetched_twice(both), both.failures()) == (["/400.txt"], {})


MENDABLE = """
        class Fragile:
            def process_item(self, item):
                if item["n"] == 201 and Path("broken").exists():
                    raise ValueError("not now")
                return item

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Database: 1, Fragile: 2, Lines: 3, AddedLines: 4}, "RETRY_TIMES": 0}
            uses["FEEDS"] = {"items.jsonl": {"format": "jsonlines"}, "feed.out": {"format": "csv"}}
"""


def test_retry_mends_a_pipelines_error_and_no_item_is_inserted_twice(compare):
    both = compare(MENDABLE, lambda: numbered_pages(20))
    expected = both.under_scrapy()
    both.site.routes["/20"] = in_turn(Reply(status=500), both.site.routes["/20"])
    both.shell.write("broken", "")
    running, gate = start_until(both, "/10")
    waiting = both.shell.start("wait", "test")
    gate.set()
    running.finish()
    waiting.finish()
    assert {path: record["reason"] for path, record in both.failures().items()} == {
        "/2": "pipeline_error",
        "/20": "http_500",
    }
    assert (len(both.stored().items), len(both.stored().files["items.db"])) == (56, 57)

    (both.shell.folder / "broken").unlink()
    both.shell.run("retry", "test")
    assert both.under_crawlery() == expected and len(expected.files["items.db"]) == 60
    assert (fetched_twice(both), both.failures()) == (["/20"], {})


@pytest.mark.long
@pytest.mark.timeout(480)
def test_an_interruption_and_a_retry_end_alike_on_rabbitmq_and_postgresql(compare, cluster_shell, postgres):
    both = compare(MENDABLE.replace("Database: 1, ", ""), lambda: numbered_pages(20))
    expected = both.under_scrapy()
    broken = both.shell.folder / both.shell.write("broken", "")
    with RabbitMQ() as rabbitmq:
        cluster_shell.environment["CRAWLERY_BROKER_URL"] = rabbitmq.url
        cluster_shell.environment["CRAWLERY_STORE_URL"] = postgres.new_database()
        interrupt(both, "/8")
        assert len(both.under_crawlery().items) == 59
        broken.unlink()
        both.shell.run("retry", "test")
        assert (both.under_crawlery(), fetched_twice(both), both.failures()) == (expected, [], {})


def test_retry_mends_it_while_the_crawl_goes_on(compare):
    both = compare(MENDABLE, lambda: numbered_pages(5))
    expected = both.under_scrapy()
    both.shell.write("broken", "")
    running, gate = start_until(both, "/4")
    (both.shell.folder / "broken").unlink()
    both.shell.run("retry", "test")
    gate.set()
    running.finish()
    assert (both.stored(), both.failures()) == (expected, {})


def test_a_higher_budget_carries_on_without_inserting_anything_twice(compare):
    both = compare(MENDABLE, lambda: numbered_pages(5))
    expected = both.under_scrapy()
    assert len(both.under_crawlery("--max-pages", 2).items) == 6
    assert (both.under_crawlery(), fetched_twice(both)) == (expected, [])


def test_with_jobdir_a_run_simply_resumes(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Database: 1}, "JOBDIR": "job"}

            def parse(self, response):
                self.state["pages"] = self.state.get("pages", 0) + 1
                yield from super().parse(response)

            def closed(self, reason):
                report("closed", [reason, self.state["pages"]])
        """,
        lambda: numbered_pages(6),
    )
    expected = both.under_scrapy()
    interrupt(both, "/3")
    assert both.stored().reported("closed") == ["shutdown", 3]
    assert (both.under_crawlery(), fetched_twice(both)) == (expected, [])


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
