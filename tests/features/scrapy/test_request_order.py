"""Under a delay, a host gets its requests in the order in which Scrapy would send them."""

from tests.support.server import Reply, text


def any_page():
    return {"*": text("page"), "/robots.txt": Reply("User-agent: *\nAllow: /\n", type="text/plain")}


def test_requests_that_are_released_together_keep_their_order(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"DOWNLOAD_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}

            async def parse(self, response, round=0):
                yield {"url": response.url}
                if round is not None and round < 8:
                    # After this pause, the host is due for several requests at once.
                    await asyncio.sleep(0.2)
                    for place, next_round in enumerate([None, None, round + 1]):
                        url = f"{self.site}/{round}/{place}"
                        yield Request(url, priority=-place, cb_kwargs={"round": next_round})
        """,
        any_page,
    )
    both.equal_results()
    assert [hit.target for hit in both.site.hits] == [hit.target for hit in both.scrapys_hits]


def test_a_request_whose_turn_went_to_another_download_is_not_overtaken(compare):
    both = compare(
        """
        class GetsAToken:
            def __init__(self, crawler):
                self.crawler, self.tokens = crawler, {}

            from_crawler = classmethod(lambda cls, crawler: cls(crawler))

            async def process_request(self, request):
                round = request.meta.get("round")
                if round is not None:
                    if round not in self.tokens:
                        token = Request(f"{self.crawler.spider.site}/token/{round}")
                        self.tokens[round] = asyncio.ensure_future(self.crawler.engine.download_async(token))
                    await self.tokens[round]

        class Spider(Base):
            name = "test"
            uses = {"DOWNLOAD_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
            uses |= {"DOWNLOADER_MIDDLEWARES": {GetsAToken: 1}}

            async def parse(self, response):
                yield {"url": response.url}
                round = response.meta.get("round", 0)
                if response.url.endswith("/1") and round < 8:
                    await asyncio.sleep(0.2)
                    for place in range(2):
                        url = f"{self.site}/{round}/{place}"
                        yield Request(url, priority=-place, meta={"round": round + 1})
        """,
        any_page,
    )
    both.equal_results()
    assert [hit.target for hit in both.site.hits] == [hit.target for hit in both.scrapys_hits]


def test_a_middleware_may_hold_a_request_until_it_has_seen_the_next(compare):
    both = compare(
        """
        class WaitsForTheSecond:
            seen = None

            async def process_request(self, request):
                self.seen = self.seen or asyncio.Event()
                if request.url.endswith("/2"):
                    self.seen.set()
                await self.seen.wait()

        class Spider(Base):
            name = "test"
            uses = {"DOWNLOAD_DELAY": 0.2, "DOWNLOADER_MIDDLEWARES": {WaitsForTheSecond: 1}}

            async def start(self):
                for number in (1, 2):
                    yield Request(f"{self.site}/{number}")

            def parse(self, response):
                yield {"url": response.url}
        """,
        any_page,
    )
    assert len(both.equal_results().items) == 2


def test_a_child_does_not_overtake_the_few_requests_that_are_already_waiting(compare):
    both = compare(
        """
        class Spider(Base):
            name = "test"
            uses = {"DOWNLOAD_DELAY": 0.2, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}

            async def start(self):
                for category in "abc":
                    yield Request(f"{self.site}/{category}")

            def parse(self, response):
                yield {"url": response.url}
                if response.url.endswith("/a"):
                    yield from (Request(f"{self.site}/a{number}") for number in (1, 2))
        """,
        any_page,
    )
    both.equal_results()
    assert (
        both.site.targets() == [hit.target for hit in both.scrapys_hits] == ["/a", "/b", "/c", "/a2", "/a1"]
    )
