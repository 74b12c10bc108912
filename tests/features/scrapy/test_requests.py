"""What is sent to a site, and what the spider gets back, are as under Scrapy."""

import gzip
import re

import pytest

from tests.support.proxies import running_tinyproxy
from tests.support.scrapy_runs import numbered_pages
from tests.support.server import HANG, HANG_UP, Reply, html, in_turn, links, text

# Its items say what came of each request that `requests` gives.
REPORTER = """
        class Reporter(Base):
            async def start(self):
                for path, arguments in self.requests():
                    yield Request(self.site + path, errback=self.failed, **arguments)

            def parse(self, response):
                seen = {"url": response.url, "status": response.status, "text": response.text}
                yield seen | {"flags": response.flags, "retry_times": response.meta.get("retry_times")}

            def failed(self, failure):
                yield {"url": failure.request.url, "error": failure.type.__name__}
"""


def by_path(results):
    return {item["url"].rpartition("/")[2]: item for item in results.items}


def test_cookies_go_only_where_scrapy_sends_them(compare):
    both = compare(
        REPORTER
        + """
        class Spider(Reporter):
            name = "test"

            def requests(self):
                cookies = [
                    {"name": "plain", "value": "1"},
                    {"name": "foreign", "value": "2", "domain": "example.com"},
                    {"name": "secure", "value": "3", "secure": True},
                    {"name": "elsewhere", "value": "4", "path": "/other"},
                ]
                return [("/1", {"cookies": cookies})]
        """
    )
    both.equal_results()
    both.assert_equal_hits()
    assert both.site.hits[0].headers["cookie"] == "plain=1"


def test_no_header_is_sent_that_the_spider_left_out(compare):
    both = compare(
        REPORTER
        + """
        class Spider(Reporter):
            name = "test"
            uses = {"DEFAULT_REQUEST_HEADERS": {"Accept": None, "Accept-Language": None}, "USER_AGENT": None}
            uses["COMPRESSION_ENABLED"] = False

            def requests(self):
                return [("/1", {}), ("/2", {"method": "POST"}), ("/3", {"method": "PUT", "body": "a"})]
        """
    )
    both.equal_results()
    both.assert_equal_hits()
    assert list(both.site.hits_of("/1")[0].headers) == ["host"]


def test_a_request_goes_through_its_own_proxy(compare, tmp_path):
    with running_tinyproxy(tmp_path, "BasicAuth ann secret") as (address, _):
        both = compare(
            REPORTER
            + f"""
        class Spider(Reporter):
            name = "test"

            def requests(self):
                return [("/1", {{"meta": {{"proxy": "http://ann:secret@{address}"}}}}), ("/2", {{}})]
            """
        )
        assert [item["status"] for item in both.equal_results().items] == [200, 200]
    for hits in (both.scrapys_hits, both.site.hits):
        assert {hit.target: "via" in hit.headers for hit in hits} == {"/1": True, "/2": False}


def test_each_request_has_its_own_limits(compare):
    def routes():
        broken = Reply("the beginning", length=100)
        return {"/slow": HANG, "/large": text("x" * 500), "/fits": text("x" * 500), "*": broken}

    both = compare(
        REPORTER
        + """
        class Spider(Reporter):
            name = "test"
            uses = {"RETRY_ENABLED": False, "DOWNLOAD_MAXSIZE": 200, "DOWNLOAD_FAIL_ON_DATALOSS": False}

            def requests(self):
                yield from [("/large", {}), ("/partial", {})]
                yield "/slow", {"meta": {"download_timeout": 0.3}}
                yield "/fits", {"meta": {"download_maxsize": 1000}}
                yield "/broken", {"meta": {"download_fail_on_dataloss": True}}
        """,
        routes,
    )
    assert {
        path: item.get("error") or item["flags"] for path, item in by_path(both.equal_results(code=3)).items()
    } == {
        "large": "DownloadCancelledError",
        "partial": ["dataloss"],
        "slow": "DownloadTimeoutError",
        "fits": [],
        "broken": "ResponseDataLossError",
    }


def test_retries_statuses_and_their_stats(compare):
    def routes():
        return {
            "/flaky": in_turn(Reply(status=500), text("at last")),
            "/down": Reply(status=502),
            "/hangs-up": HANG_UP,
            "/odd": text("denied", 999),
            "/packed": Reply(gzip.compress(b"unpacked"), headers=["Content-Encoding: gzip"]),
            "/bug": text("bug"),
        }

    both = compare(
        REPORTER
        + """
        class Spider(Reporter):
            name = "test"
            handle_httpstatus_list = [999]

            def requests(self):
                yield from ((path, {}) for path in ("/flaky", "/down", "/odd", "/packed", "/missing"))
                yield "/hangs-up", {"method": "POST", "meta": {"max_retry_times": 1}}
                yield "/bug", {"callback": lambda response: 1 / 0}

            def closed(self, reason):
                names = ("retry", "httperror", "spider_exceptions", "log_count/ERROR", "response_received")
                counts = ("request_count", "response_count", "response_status", "exception")
                report("stats", self.stats(*names, *(f"downloader/{name}" for name in counts)))
        """,
        routes,
    )
    expected = both.equal_results()
    assert (by_path(expected)["flaky"]["retry_times"], by_path(expected)["odd"]["text"]) == (1, "denied")
    assert expected.reported("stats")["retry/count"] == 4
    both.assert_equal_hits()
    reasons = {path: record["reason"] for path, record in both.failures().items()}
    assert reasons == {
        "/down": "http_502",
        "/hangs-up": "connection",
        "/missing": "http_404",
        "/bug": "parser_error",
    }
    assert both.shell.status("test")["retries"] == 4


def test_robots_txt_is_read_for_its_own_user_agent_and_the_errback_hears_of_it(compare):
    both = compare(
        REPORTER
        + """
        class Spider(Reporter):
            name = "test"
            uses = {"ROBOTSTXT_OBEY": True, "ROBOTSTXT_USER_AGENT": "Special"}

            def requests(self):
                return [("/1", {}), ("/2", {}), ("/2?anyway", {"meta": {"dont_obey_robotstxt": True}})]
        """,
        lambda: {
            "/robots.txt": text("User-agent: Special\nDisallow: /2\n\nUser-agent: *\nDisallow: /"),
            "*": text(""),
        },
    )
    errors = {path: item.get("error") for path, item in by_path(both.equal_results()).items()}
    assert errors == {"1": None, "2": "IgnoreRequest", "2?anyway": None}
    both.assert_equal_hits()


def test_a_middleware_may_change_the_url_in_place(compare):
    both = compare("""
        class Signer:
            def process_request(self, request):
                request._set_url(request.url.replace("/2", "/3"))

        class Spider(Base):
            name = "test"
            uses = {"DOWNLOADER_MIDDLEWARES": {Signer: 543}}
    """)
    both.equal_results()
    both.assert_equal_hits()
    assert both.site.targets() == ["/1", "/3"]


def test_a_page_cannot_have_a_local_file_read_but_a_seed_can(compare, tmp_path):
    (secret := tmp_path / "secret.html").write_text("<li>7</li>")
    both = compare("class Spider(Base):\n    name = 'test'", lambda: {"/1": html("", links(secret.as_uri()))})
    assert both.under_crawlery(code=3).items == []
    assert [record["reason"] for record in both.failures().values()] == ["unsupported"]
    both = compare(f"""
        class Spider(Base):
            name = "test"

            async def start(self):
                yield Request("{secret.as_uri()}")
    """)
    assert both.equal_results().items == [{"n": 7}]


def test_the_hosts_rate_holds_for_pages_and_downloads_together(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"DOWNLOAD_DELAY": 0.2}

            async def parse(self, response):
                for value in super().parse(response):
                    yield value
                downloads = (self.crawler.engine.download_async(response.follow("/file")) for _ in range(2))
                await asyncio.gather(*downloads)
        """,
        lambda: numbered_pages(4) | {"/file": text("file")},
    )
    assert len(both.under_crawlery().items) == 12
    times = [hit.time for hit in both.site.hits]
    assert len(times) == 12 and times[-1] - times[0] > 10 * 0.2


@pytest.mark.long
def test_scrapy_playwrights_requests_are_rendered_with_their_page_methods(compare):
    chromium = pytest.importorskip("crawler.browser.chromium").find_chromium()
    pytest.importorskip("scrapy_playwright")
    page = html(
        "shop",
        """<p id=price>loading</p><button onclick="stock.textContent = 'in stock'">?</button><p id=stock></p>
        <script>fetch("/price").then(reply => reply.text()).then(text => {
            price.textContent = text; price.className = "ready"; document.cookie = "seen=1";
        })</script>""",
    )
    both = compare(
        f"""
        from scrapy_playwright.page import PageMethod

        class Spider(Base):
            name = "test"
            uses = {{
                "DOWNLOAD_HANDLERS": {{"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}},
                "PLAYWRIGHT_LAUNCH_OPTIONS": {{"executable_path": {chromium!r}}},
            }}

            async def start(self):
                methods = [PageMethod("wait_for_selector", ".ready"), PageMethod("click", "button")]
                methods.append(PageMethod("evaluate", "document.title"))
                meta = {{"playwright": True, "playwright_page_methods": methods}}
                yield Request(f"{{self.site}}/1", meta=meta)
                yield Request(f"{{self.site}}/2")

            def parse(self, response):
                methods = response.meta.get("playwright_page_methods")
                yield {{"texts": response.css("p::text").getall(), "title": methods and methods[-1].result}}
                if methods:
                    yield response.follow("/cookie", meta={{"playwright": True}})
        """,
        lambda: {
            "/price": text("9.99"),
            "/cookie": lambda hit: html("", f"<p>{hit.headers.get('cookie')}</p>"),
            "*": page,
        },
    )
    assert both.equal_results().items == [
        {"texts": ["9.99", "in stock"], "title": "shop"},
        {"texts": ["loading"], "title": None},
        {"texts": ["seen=1"], "title": None},
    ]


def test_the_choice_of_another_browser_is_mapped_and_does_not_stop_the_crawl(compare):
    both = compare("""
        class Spider(Base):
            name = "test"
            handlers = {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}
            uses = {"DOWNLOAD_HANDLERS": handlers, "PLAYWRIGHT_BROWSER_TYPE": "firefox"}
    """)
    assert len(both.under_crawlery().items) == 9
    assert re.search("mapped +PLAYWRIGHT_BROWSER_TYPE.*Chromium", both.shell.run("check", "spider.py").stdout)
