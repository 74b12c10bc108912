"""A run that is interrupted ends as an unbroken run does under Scrapy."""

import threading

import pytest

from tests.support.scrapy_interruptions import COUNTING, fetched_twice, interrupt, kill, start_until
from tests.support.scrapy_runs import indexed_pages, numbered_pages
from tests.support.server import held
from tests.support.waiting import eventually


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


def test_a_files_heading_its_lines_with_times_and_a_mark_from_a_database_outlast_a_replay(compare):
    both = compare(
        """
        class WithHeading:
            def open_spider(self):
                is_new = not os.path.exists("rows.csv")
                self.file = open("rows.csv", "a", buffering=1)
                if is_new:
                    print("n,time", file=self.file)

            def process_item(self, item):
                print(item["n"], time.strftime("%d/%m/%Y %H:%M:%S"), sep=",", file=self.file)
                return item

        class MarksNew(Database):
            def process_item(self, item):
                insert = "insert into items select ?1 where ?1 not in (select n from items)"
                return item | {"is_new": self.connection.execute(insert, [item["n"]]).rowcount == 1}

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {MarksNew: 1, WithHeading: 2}}
        """,
        lambda: numbered_pages(4, items_each=1),
    )
    expected = both.under_scrapy()
    interrupt(both, "/3")
    assert both.under_crawlery() == expected
    lines = (both.shell.folder / "rows.csv").read_text().splitlines()
    assert [line.partition(",")[0] for line in lines] == ["n", "100", "200", "300", "400"]
