"""The built-in spider, and what every Python spider goes through."""

import json
from dataclasses import replace
from textwrap import dedent

import pytest
from urllib3 import HTTPHeaderDict

from crawler import CrawleryError, Page, PageError, Request, Retry
from crawler.model.download import Response
from crawler.options import DEFAULTS, Options
from crawler.spiders.loading import load_spider, site_spider

URL = "https://example.com/"


@pytest.fixture
def spider(tmp_path):
    def load(code):
        (tmp_path / "shop.py").write_text(dedent(code).lstrip("\n"))
        return load_spider(tmp_path / "shop.py")

    return load


def parse(spider, html="", headers=(), **options):
    response = Response(URL, 200, HTTPHeaderDict(headers), html.encode(), "text/html")
    page = Page(response, replace(DEFAULTS, **options), depth=2, referrer=URL + "r", seed=URL, fetched_at=0)
    return spider.parse(Request(URL), page)


def failure(spider, **options):
    with pytest.raises(PageError) as caught:
        parse(spider, **options)
    return caught.value


def test_the_built_in_spider_gives_one_item_and_every_link():
    html = '<html lang=en><title>T</title><meta name=description content=D><a href=a></a><a href="a#b"></a>'
    output = parse(site_spider(), html, {"Refresh": "0; url=/next"})
    assert output.urls == [URL + "a", URL + "next"]
    assert [json.loads(item) for item in output.items] == [
        {"url": URL, "status": 200, "title": "T", "description": "D", "language": "en", "depth": 2}
        | {"referrer": URL + "r", "seed": URL, "fetched_at": "1970-01-01T00:00:00+00:00"}
    ]


def test_the_built_in_spider_wants_only_html():
    kinds = ["text/html", "application/xhtml+xml", "application/pdf"]
    assert [site_spider().wants(Request(URL), kind, Options()) for kind in kinds] == [True, True, False]


def test_the_built_in_spider_adds_content_in_the_form_asked_for():
    pytest.importorskip("html_to_markdown")
    words = "Long enough to count as the article of this page. " * 8
    html = "<nav><a href=/>Menu</a></nav>"
    html += f"<article><h1>Head<a href=#h>¶</a></h1><p><b>Bold</b> {words}</p></article>"
    text, markdown, whole = (
        json.loads(parse(site_spider(), html, content=form).items[0])["content"]
        for form in ("text", "markdown", "html")
    )
    assert text.split()[:3] == ["Head", "Bold", "Long"]
    assert markdown.split()[:3] == ["#", "Head", "**Bold**"]
    assert whole == html


def test_items_become_strict_json(spider):
    shop = spider(r"""
        from __future__ import annotations
        import dataclasses, datetime, decimal

        @dataclasses.dataclass
        class Price:
            amount: decimal.Decimal

        def parse(page):
            yield Price(decimal.Decimal("19.90"))
            yield {"on": datetime.date(2024, 2, 1), "in": [Price(1)], "set": {10, 9}, "city": "杭州"}
            yield Price(decimal.Decimal("NaN"))
            yield {"nan": float("nan"), "cut": "a\ud83d"}
    """)
    assert parse(shop).items == [
        '{"amount":"19.90"}',
        '{"on":"2024-02-01","in":[{"amount":1}],"set":[9,10],"city":"杭州"}',
        '{"amount":null}',
        '{"nan":null,"cut":"a\ufffd"}',
    ]


@pytest.mark.parametrize(("result", "count"), [("None", 0), ("{'a': 1}", 1), ("[{'a': 1}, None, {}]", 2)])
def test_a_parser_may_return_its_results(spider, result, count):
    assert len(parse(spider(f"def parse(page): return {result}")).items) == count


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("yield {}['name']", "KeyError: 'name'"),
        ("yield __import__('json').loads('')", "JSONDecodeError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("yield page.follow('a', lambda page: None)", "a lambda cannot be a parser"),
        ("yield page.follow('a', inner)", "workers cannot find the parser inner()"),
        ("yield page.follow('a', 'prase')", 'did you mean "parse"'),
        ("yield page.follow('a', priority=1)", "use .replace(priority=...)"),
        ("yield {'image': page.body}", "use page.save()"),
        ("yield page.url", "yield page.follow(link)"),
        ("yield [{}]", "yield from"),
    ],
)
def test_a_parsers_mistake_fails_the_page_and_shows_the_users_line(spider, line, message):
    error = failure(
        spider(f"def parse(page):\n  def inner(page): pass\n  yield {{}}\n  {line}\n  yield {{}}")
    )
    assert (error.reason, error.retryable) == ("parser_error", False)
    assert error.detail.startswith("shop.py line 4: ")
    assert error.detail.endswith(f"[{line}]")
    assert message in error.detail


def test_a_workers_own_shutdown_is_not_the_parsers_error(spider):
    with pytest.raises(SystemExit):
        parse(spider("class Shutdown(SystemExit): pass\ndef parse(page): raise Shutdown"))


def test_a_parser_can_ask_for_a_retry(spider):
    error = failure(spider("import crawler\ndef parse(page): raise crawler.Retry('blocked')"))
    assert (type(error), error.retryable, error.detail) == (Retry, True, "blocked")


def test_limits_fail_the_page_by_name(spider):
    endless = spider("def parse(page):\n  while True: yield page.follow('a')")
    assert failure(endless, max_links=10).reason == "too_many_links"
    assert failure(site_spider(), html="<a href=a><a href=b>", max_links=1).reason == "too_many_links"
    large = spider("def parse(page): yield {'a': 'é' * 600}")
    assert failure(large, max_item_mb=0.001).reason == "item_too_large"


def test_should_follow_declines_links(spider):
    shop = spider("""
        def should_follow(url): return "cart" not in url
        def parse(page): return [page.follow("cart"), page.follow("tea")]
    """)
    output = parse(shop)
    assert ([request.url for request in output.requests], output.declined) == ([URL + "tea"], [URL + "cart"])


def test_on_error_yields_like_a_parser(spider):
    shop = spider("""
        def parse(page): pass
        def on_error(request, error):
            yield {"reason": error.reason}
            yield request.replace(url="https://mirror.example/")
    """)
    output = shop.on_error(Request(URL), PageError("timeout"), DEFAULTS)
    assert (output.items, output.requests) == (['{"reason":"timeout"}'], [Request("https://mirror.example/")])


def test_start_may_be_one_url_or_a_list_with_requests(spider):
    assert list(spider(f"start = '{URL}'\ndef parse(page): pass").start({})) == [Request(URL)]
    first, second = spider("""
        from crawler import Request
        def parse(page): pass
        def other(page, n): pass
        start = ["example.com/a", Request("https://u:p@example.com/b", other, n=1)]
    """).start({})
    assert (first.url, first.scheme_was_guessed) == (URL + "a", True)
    assert (second.parser, second.arguments, second.credentials) == ("other", {"n": 1}, "u:p")


def test_a_start_function_takes_arguments_and_is_read_lazily(spider):
    shop = spider("def parse(page): pass\ndef start(site, n='1'):\n  while True: yield site + n")
    assert next(shop.start({"site": URL})).url == URL + "1"


@pytest.mark.parametrize(
    ("code", "arguments", "message"),
    [
        ("def start(site): yield site", {}, "give it with --arg site=VALUE"),
        ("def start(site): yield site", {"sit": URL}, 'did you mean "site"'),
        ("def start(): yield 1 / 0", {}, "shop.py line 1: ZeroDivisionError"),
        ("def start(): yield 'htp://shop'", {}, 'shop.py line 1: "htp://shop" is not'),
        ("start = [7]", {}, "must give URLs or Requests"),
        (f"start = ['{URL}']", {"a": "1"}, "needs a start function"),
        (f"start = ['{URL}']", {}, 'there is no parser "parse"'),
    ],
)
def test_a_mistake_in_start_is_one_clear_message(spider, code, arguments, message):
    with pytest.raises(CrawleryError, match=message):
        list(spider(code).start(arguments))


@pytest.mark.parametrize(
    ("result", "options", "extra"),
    [
        ("{'a': page.markdown()}", {}, "text"),
        ("page.follow('a').replace(wait_for='p')", {}, "browser"),
        ("None", {"render": True}, "browser"),
        ("None", {"http2": True}, "http2"),
    ],
)
def test_a_missing_extra_is_reported_before_the_crawl(spider, monkeypatch, result, options, extra):
    monkeypatch.setattr("crawler.errors.find_spec", lambda module: None)
    spider("def parse(page): yield page.follow('a').replace(render=False)").check(DEFAULTS)
    with pytest.raises(CrawleryError, match=f'needs the "{extra}" extra'):
        spider(f"def parse(page): yield {result}").check(replace(DEFAULTS, **options))
