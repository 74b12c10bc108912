"""A run that goes on after `retry` or a higher budget ends as an unbroken run does under Scrapy."""

import pytest

from tests.support.rabbitmq import RabbitMQ
from tests.support.scrapy_interruptions import fetched_twice, interrupt, start_until
from tests.support.scrapy_runs import indexed_pages, numbered_pages
from tests.support.server import Reply, in_turn, text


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


@pytest.mark.parametrize("writer", ["RemovesItsDatabase", "NotesItsEnd"])
def test_a_higher_budget_leaves_each_row_once_whatever_a_pipeline_does_with_files(compare, writer):
    both = compare(
        f"""
        class RemovesItsDatabase(Database):
            def open_spider(self):
                if os.path.exists("items.db"):
                    os.remove("items.db")
                super().open_spider()

        class NotesItsEnd(Database):
            def close_spider(self):
                Path("last_run.txt").write_text("done")

        class Spider(Base):
            name = "test"
            uses = {{"ITEM_PIPELINES": {{{writer}: 1}}}}
        """,
        lambda: numbered_pages(4),
    )
    expected = both.under_scrapy()
    both.under_crawlery("--max-pages", 2)
    assert both.under_crawlery() == expected
