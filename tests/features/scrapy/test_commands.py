"""The commands around a Scrapy spider, and what happens when it is broken or needs what Crawlery lacks."""

import sys

import pytest

from tests.support.commands import json_lines
from tests.support.scrapy_runs import numbered_pages
from tests.support.server import Reply, html

pytest.importorskip("scrapy")

OLD_SPIDER = """
    import scrapy
    from vendored.parts import Bound, SwitchedOff

    class Quotes(scrapy.Spider):
        name = "quotes"
        custom_settings = {"DOWNLOAD_DELAY": 0.01, "DOWNLOADER_MIDDLEWARES": {Bound: 1, SwitchedOff: 2}}

        def start_requests(self):
            yield scrapy.Request(self.site)

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
            yield response.follow("/bound")
"""
VENDORED = """
    from scrapy.exceptions import NotConfigured

    class Bound:
        def process_request(self, request):
            if request.url.endswith("/bound"):
                request.meta["bindaddress"] = "127.0.0.2"

    class SwitchedOff:
        def __init__(self):
            raise NotConfigured

        def process_response(self, request, response):
            return response.ip_address
"""


def spider(uses="{}", body="pass"):
    return f"""
        class Spider(Base):
            name = "test"
            uses = {uses}
            {body}
    """


@pytest.fixture
def old_spider(shell):
    shell.write("site-packages/vendored/parts.py", VENDORED)
    shell.environment["PYTHONPATH"] = str(shell.folder / "site-packages")
    return shell.write("quotes.py", OLD_SPIDER)


def test_check_names_the_package_of_a_line_and_passes_over_what_is_switched_off(shell, old_spider):
    lines = shell.run("check", old_spider, code=3).stdout.splitlines()
    assert "mapped       DOWNLOAD_DELAY: --rate 100.0" in lines
    assert [line[13:].partition(":")[0] for line in lines if line.startswith("unsupported")] == [
        'meta["bindaddress"] at vendored/parts.py line 6'
    ]


def test_a_spiders_exit_handler_runs_and_its_worker_then_ends_without_a_warning(compare):
    both = compare(spider(body="import atexit; atexit.register(report, 'ended', True)"))
    assert both.equal_results().reported("ended") is True
    assert "warning" not in both.done.stderr


def test_an_unsupported_request_fails_by_name_and_is_not_sent(shell, serve, old_spider):
    site = serve({"*": html("Quotes")})
    done = shell.run("run", old_spider, "--arg", f"site={site.url()}", "-o", "-")
    assert (json_lines(done.stdout), site.targets()) == ([{"title": "Quotes"}], ["/"])
    assert f'unsupported at {site.url("/bound")}: meta["bindaddress"] is not supported' in done.stderr


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (spider('{"SCHEDULER": "other.Scheduler"}'), "SCHEDULER is not supported"),
        (spider('{"DOWNLOAD_HANDLERS": {"https": "other.Handler"}}'), "take the place of other.Handler"),
        (spider('{"CRAWLERY_SPREAD": True, "FEEDS": {"a.csv": {}}}'), "write over each other's files"),
        (
            spider(
                body="def _set_crawler(self, crawler): crawler.settings.set('SCHEDULER', 'a.B', 'spider')"
            ),
            "SCHEDULER is not supported",
        ),
        (spider(body="def __init__(self, site): self.missing"), "AttributeError"),
        (
            spider('{"ITEM_PIPELINES": {type("Bad", (), {"open_spider": lambda self: 1 / 0}): 1}}'),
            "ZeroDivision",
        ),
    ],
    ids=["scheduler", "handler", "spread feeds", "set by the instance", "broken spider", "broken pipeline"],
)
def test_what_would_change_every_item_stops_the_crawl(compare, source, problem):
    both = compare(source)
    done = both.shell.run("run", *both.arguments, code=1)
    assert problem in done.stderr.splitlines()[-1] and not both.site.hits


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("time.sleep(60)", "has held up every page for longer than --parse-timeout"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        pytest.param("os._exit(9)", "keeps dying at the same point", marks=pytest.mark.long),
    ],
)
def test_a_callback_that_hangs_or_ends_the_process_stops_the_run_and_a_mended_one_carries_on(
    compare, statement, problem
):
    both = compare(f"""
        class Spider(Base):
            name = "test"

            def parse(self, response):
                if response.url.endswith("/2") and Path("broken").exists():
                    {statement}
                yield from super().parse(response)
    """)
    broken = both.shell.folder / both.shell.write("broken", "")
    assert problem in both.shell.run("run", *both.arguments, "--parse-timeout", 1, code=1).stderr
    broken.unlink()
    assert len(both.under_crawlery().items) == 9 and len(both.site.hits_of("/1")) == 1


def test_an_error_in_start_leaves_the_output_as_it_was(compare):
    both = compare("""
        class Spider(Base):
            name = "test"

            async def start(self):
                yield Request(f"{self.site}/3")
                raise KeyError("halfway")
    """)
    both.shell.write("exported.jsonl", '{"n": "good"}')
    assert both.under_crawlery(code=1).items == [{"n": "good"}]
    assert "the spider's start failed" in both.done.stderr and len(both.stored().items) == 3


def test_a_spread_spider_fails_a_page_whose_request_cannot_travel(compare):
    body = 'def parse(self, response): return [{"n": 1}, response.follow("/2", meta={"page": response})]'
    both = compare(spider('{"CRAWLERY_SPREAD": True}', body))
    assert both.under_crawlery("--workers", 1, code=1).items == [{"n": 1}]
    assert "the meta of a request cannot be stored" in both.failures()["/1"]["detail"]


def test_urls_take_the_place_of_start_and_flags_that_of_settings(compare):
    both = compare(
        spider('{"USER_AGENT": "own", "RETRY_TIMES": 5}'),
        lambda: numbered_pages(4) | {"/4": Reply(status=500)},
    )
    flags = ("--user-agent", "given", "--retries", 0, "--header", "X-Key: 1")
    done = both.shell.run("run", "spider.py", both.site.url("/3"), *flags, "-o", "-")
    assert len(json_lines(done.stdout)) == 3
    sent = [(hit.target, hit.headers["user-agent"], hit.headers["x-key"]) for hit in both.site.hits]
    assert sent == [("/3", "given", "1"), ("/4", "given", "1")]


def test_serial_runs_it_in_the_commands_own_process(compare):
    both = compare(
        spider('{"ITEM_PIPELINES": {Lines: 1}}', "def closed(self, reason): report('pid', os.getpid())")
    )
    running = both.shell.start("run", *both.arguments, "--serial").finish()
    results = both.stored()
    assert (results.reported("pid"), len(results.items), len(results.files["Lines.out"])) == (
        running.process.pid,
        9,
        9,
    )


def test_parse_and_check_write_none_of_the_spiders_files(compare):
    uses = '{"ITEM_PIPELINES": {Lines: 1}, "FEEDS": {"feed.out": {"format": "csv"}}}'
    both = compare(spider(uses, 'def __init__(self): self.file = open("own.out", "w")'))
    both.shell.run("check", "spider.py")
    shown = both.shell.run("parse", both.site.url("/1"), "spider.py").stdout
    assert '{"n":102}' in shown and f"GET {both.site.url('/2')}" in shown
    assert not list(both.shell.folder.glob("*.out"))


def test_every_spider_module_of_a_project_is_imported(shell, serve):
    site = serve(numbered_pages(1))
    shell.write("scrapy.cfg", "[settings]\ndefault = shop.settings")
    shell.write("shop/settings.py", 'SPIDER_MODULES = ["shop.spiders"]\nBRANDS = []')
    shell.write("shop/spiders/__init__.py", "")
    shell.write("shop/spiders/other.py", 'from shop.settings import BRANDS\nBRANDS.append("other")')
    source = f"""
        import scrapy
        from shop.settings import BRANDS

        class Brands(scrapy.Spider):
            name, start_urls = "brands", ["{site.url("/1")}"]

            def parse(self, response):
                yield {{"brands": BRANDS}}
    """
    shell.write("shop/spiders/brands.py", source)
    shell.start("-m", "scrapy", "crawl", "brands", "-O", "items.jsonl", program=sys.executable).finish()
    assert shell.crawl("scrapy:brands") == shell.read_items("items.jsonl") == [{"brands": ["other"]}]
