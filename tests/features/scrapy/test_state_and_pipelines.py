"""A spider's state, pipelines, signals and calls of the engine give what they give under Scrapy."""

import pytest

from tests.support.scrapy_runs import indexed_pages, numbered_pages
from tests.support.server import html, links, text


def test_a_database_that_is_locked_at_the_end_costs_only_the_items_of_that_moment(compare):
    both = compare("""
        class Impatient(Database):
            timeout = 0

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Impatient: 1}}

            def parse(self, response):
                if response.url.endswith("/3"):
                    self.other = sqlite3.connect("items.db")
                    self.other.execute("begin exclusive")
                yield from super().parse(response)
    """)
    assert [item["n"] // 100 for item in both.equal_results().items] == [1, 1, 1, 2, 2, 2]
    [(path, failure)] = both.failures().items()
    assert (path, failure["reason"]) == ("/3", "pipeline_error") and "database is locked" in failure["detail"]


def test_a_pipeline_may_open_its_file_on_a_signal_and_never_close_it(compare):
    both = compare("""
        class Writer:
            @classmethod
            def from_crawler(cls, crawler):
                crawler.signals.connect((writer := cls()).opened, signals.spider_opened)
                return writer

            def opened(self):
                self.file = open("written.out", "w")

            def process_item(self, item):
                print(item["n"], file=self.file)
                return item

            def close_spider(self):
                self.file.flush()
                print("the end", file=self.file)

        class Spider(Base):
            name = "test"
            uses = {"ITEM_PIPELINES": {Writer: 1}}
    """)
    assert len(both.equal_results().files["written.out"]) == 10


def test_a_set_in_the_module_holds_for_the_whole_run_whatever_the_number_of_workers(compare):
    both = compare(
        """
        SEEN = set()

        def is_new(value):
            return not isinstance(value, dict) or not (value["n"] in SEEN or SEEN.add(value["n"]))

        class Spider(Base):
            name = "test"

            def parse(self, response):
                yield from filter(is_new, super().parse(response))
        """,
        lambda: indexed_pages([*range(30)] * 2),
    )
    assert len(both.equal_results("--workers", 2).items) == 30


def test_three_requests_fill_one_item(compare):
    both = compare("""
        class Spider(Base):
            name = "test"

            async def start(self):
                item = {}
                for n in "123":
                    yield Request(f"{self.site}/{n}", cb_kwargs={"item": item})

            def parse(self, response, item):
                item[response.url[-1]] = response.css("li::text").get()
                if len(item) == 3:
                    yield item
    """)
    assert both.equal_results().items == [{"1": "100", "2": "200", "3": "300"}]


def test_an_earlier_pipeline_fills_in_file_urls(compare):
    both = compare(
        """
        class Covers:
            def process_item(self, item, spider):
                return item | {"file_urls": [f"{spider.site}/cover{item['n']}.txt"]}

        class Spider(Base):
            name = "test"
            uses = {
                "ITEM_PIPELINES": {Covers: 1, "scrapy.pipelines.files.FilesPipeline": 2},
                "FILES_STORE": "downloads",
                # The page's own connection is the only one, and the files and robots.txt need it too.
                "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
                "ROBOTSTXT_OBEY": True,
            }
        """,
        lambda: numbered_pages(2, 1) | {"/cover100.txt": text("a cover")},
    )
    assert {item["n"]: len(item["files"]) for item in both.equal_results().items} == {100: 1, 200: 0}
    both.assert_equal_hits()
    assert (list(both.failures()), both.site.most_at_once) == (["/cover200.txt"], 1)


@pytest.mark.parametrize(
    ("setting", "method"),
    [
        ("ITEM_PIPELINES", "process_item(self, item)"),
        ("SPIDER_MIDDLEWARES", "process_spider_input(self, response, item=None)"),
    ],
)
def test_a_component_may_schedule_requests_and_close_the_spider(compare, setting, method):
    both = compare(
        f"""
        class Component:
            calls = 0

            @classmethod
            def from_crawler(cls, crawler):
                cls.crawler = crawler
                return cls()

            def {method}:
                self.calls += 1
                engine, spider = self.crawler.engine, self.crawler.spider
                if self.calls < 5:
                    engine.crawl(Request(f"{{spider.site}}/{{self.calls + 1}}"))
                else:
                    engine.close_spider(spider, "enough")
                return item

        class Spider(Base):
            name = "test"
            uses = {{"{setting}": {{Component: 1}}}}

            async def parse(self, response):
                yield {{"url": response.url}}
                if response.url.endswith("/5"):
                    await asyncio.sleep(0.05)
                    yield response.follow("/6")

            def closed(self, reason):
                report("reason", reason)
        """,
        lambda: numbered_pages(33),
    )
    assert both.equal_results().reported("reason") == "enough"
    assert len(both.site.hits) == len(both.scrapys_hits) == 5


def test_an_item_loader_in_meta_is_freed_when_its_request_ends(compare):
    both = compare(
        """
        import gc, weakref
        from scrapy.loader import ItemLoader

        class Spider(Base):
            name = "test"
            loaders = weakref.WeakSet()

            def parse(self, response):
                yield from response.follow_all(css="a", callback=self.begin)

            def begin(self, response):
                self.loaders.add(loader := ItemLoader({}, response=response))
                loader.add_css("n", "li::text")
                yield Request(response.url + "/details", self.finish, meta={"loader": loader})

            def finish(self, response):
                yield response.meta["loader"].load_item()

            def closed(self, reason):
                gc.collect()
                report("freed", len(self.loaders) < 5)
        """,
        lambda: indexed_pages(range(40)) | {"*": html("details")},
    )
    expected = both.equal_results()
    assert (len(expected.items), expected.reported("freed")) == (40, True)


def test_what_a_pipeline_forgets_to_close_is_collected_as_often(compare):
    both = compare("""
        import gc

        class Spider(Base):
            name = "test"

            def closed(self, reason):
                report("collector", [gc.isenabled(), gc.get_threshold()])
    """)
    assert both.equal_results().reported("collector")[0]


def test_feeds_are_written(compare):
    both = compare("""
        class Spider(Base):
            name = "test"
            uses = {
                "FEEDS": {
                    "items.jsonl": {"format": "jsonlines"},
                    "%(name)s.out": {"format": "csv", "fields": {"n": "Number"}},
                }
            }
    """)
    assert both.equal_results().files["test.out"][-2:] == ["302", "Number"]


def test_signals_come_in_scrapys_order_and_an_idle_spider_may_go_on(compare):
    both = compare("""
        NAMES = '''engine_started engine_stopped spider_opened spider_idle spider_closed request_scheduled
            request_dropped request_reached_downloader request_left_downloader headers_received bytes_received
            response_downloaded response_received item_scraped'''.split()

        class Spider(Base):
            name = "test"
            heard, handlers, waiting = [], [], ["/2", "/3"]

            @classmethod
            def from_crawler(cls, crawler, **arguments):
                spider = super().from_crawler(crawler, **arguments)
                for name in NAMES:
                    cls.handlers.append((lambda name: lambda: spider.hear(name))(name))
                    crawler.signals.connect(cls.handlers[-1], getattr(signals, name))
                return spider

            def hear(self, name):
                self.heard.append(name)
                report("signals", self.heard)
                if name == "spider_idle" and self.waiting:
                    self.crawler.engine.crawl(Request(self.site + self.waiting.pop()))
                    raise DontCloseSpider

            def parse(self, response):
                yield {"url": response.url}
                yield response.request.replace()
                yield response.request.replace()
    """)
    heard = both.equal_results().reported("signals")
    assert [*map(heard.count, ("spider_idle", "response_downloaded", "request_dropped"))] == [3, 3, 6]


def test_engine_download_works_in_start_and_in_a_callback(compare):
    both = compare("""
        class Spider(Base):
            name = "test"
            uses = {"CONCURRENT_REQUESTS": 1}

            async def start(self):
                first = await self.crawler.engine.download_async(Request(f"{self.site}/3"))
                yield {"in start": first.css("li::text").get()}
                yield Request(f"{self.site}/1")

            async def parse(self, response):
                for path in ("/2", "/2", "/missing"):
                    other = await self.crawler.engine.download_async(response.follow(path))
                    yield {"status": other.status, "first": other.css("li::text").get()}
    """)
    assert len(both.equal_results().items) == 4
    both.assert_equal_hits()


@pytest.mark.parametrize(("limit", "number"), [("ERRORCOUNT", 1), ("ITEMCOUNT", 6), ("PAGECOUNT", 2)])
def test_scrapys_limits_close_the_spider_with_their_reasons(compare, limit, number):
    both = compare(f"""
        class Spider(Base):
            name = "test"
            uses = {{"CLOSESPIDER_{limit}": {number}}}

            async def parse(self, response):
                *items, link = super().parse(response)
                for item in items:
                    yield item
                if response.url.endswith("/2") and "CLOSESPIDER_ERRORCOUNT" in self.uses:
                    raise KeyError
                await asyncio.sleep(0.05)
                yield link

            def closed(self, reason):
                report("reason", reason)
    """)
    expected = both.equal_results()
    assert (expected.reported("reason"), len(expected.items)) == (f"closespider_{limit.lower()}", 6)


@pytest.mark.parametrize("settings", [{}, {"DEPTH_LIMIT": 2}])
def test_dropping_known_links_early_changes_no_stat(compare, settings):
    def page(number):
        return html("page", links(*(f"/{to}" for to in range(1, min(number + 1, 6) + 1))))

    both = compare(
        f"""
        class Spider(Base):
            name = "test"
            uses = {settings}

            def closed(self, reason):
                report("stats", self.stats("dupefilter", "request_depth", "depth", "scheduler"))
        """,
        lambda: {f"/{number}": page(number) for number in range(1, 7)},
    )
    assert both.equal_results("--no-strict").reported("stats")["dupefilter/filtered"] >= 3


def test_requests_go_in_scrapys_order(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"CONCURRENT_REQUESTS": 1}

            def parse(self, response):
                yield from (one.replace(priority=int("urgent" in one.url)) for one in super().parse(response))
        """,
        lambda: {"/1": html("index", links("/a", "/b", "/urgent", "/c")), "*": html("page")},
    )
    both.equal_results("--no-strict")
    assert both.site.targets() == [hit.target for hit in both.scrapys_hits]
    assert both.site.targets() == ["/1", "/urgent", "/c", "/b", "/a"]


def test_a_spiders_own_duplicate_filter_decides(compare):
    both = compare("""
        from scrapy.dupefilters import BaseDupeFilter

        class Twice(BaseDupeFilter):
            seen = []

            def request_seen(self, request):
                self.seen.append(request.url)
                return self.seen.count(request.url) > 2

        class Spider(Base):
            name = "test"
            uses = {"DUPEFILTER_CLASS": Twice}

            def parse(self, response):
                yield {"url": response.url}
                yield response.request.replace()
    """)
    assert len(both.equal_results().items) == 2
