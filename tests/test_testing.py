import inspect
import re
import sys
from pathlib import Path

import pytest

from crawler import PageError, Retry
from crawler.testing import Reply, run
from tests.support.server import Reply as ServerReply

URL = "https://example.com/"
THIS = sys.modules[__name__]
MANUAL = Path(__file__).parents[1] / "docs" / "spiders.md"


def parse(page):
    if page.text() == "Blocked":
        raise Retry("blocked")
    yield {"title": page.text("h1"), "depth": page.depth, "share": 1 / len(page.body)}
    for link in page.links():
        yield page.follow(link).replace(priority=len(link.text))


def on_error(request, error):
    yield {"title": error.reason}


def titles(pages, **options):
    return [item["title"] for item in run(THIS, pages, **options).items]


def test_each_page_is_parsed_once_and_missing_ones_are_listed():
    result = run(THIS, {URL: "<h1>A</h1><a href=b></a><a href=c></a>", URL + "b": "<h1>B</h1><a href=/></a>"})
    assert [(item["title"], item["depth"]) for item in result.items] == [("A", 0), ("B", 1)]
    assert (result.missing, result.failed) == ([URL + "c"], {})


def test_priorities_and_budgets_hold():
    pages = {URL: "<h1>A</h1><a href=b></a><a href=c>first</a>", URL + "b": "<h1>B", URL + "c": "<h1>C"}
    assert titles(pages) == ["A", "C", "B"]
    assert titles(pages, max_pages=2) == ["A", "C"]
    assert titles(pages, max_depth=0) == ["A"]


def test_the_scope_holds():
    pages = {URL: "<h1>A</h1><a href=b></a><a href=//other.test></a>", URL + "b": "<h1>B"}
    pages["https://other.test/"] = "<h1>C"
    assert titles(pages) == ["A", "B"]
    assert titles(pages, allow_domain=["other.test"], exclude=["/b$"]) == ["A", "C"]


def test_redirects_are_followed_but_not_for_ever():
    assert titles({URL: Reply(status=302, headers={"Location": "b"}), URL + "b": "<h1>B"}) == ["B"]
    loop = Reply(status=302, headers={"Location": "/", "Set-Cookie": "a=1"})
    assert titles({URL: loop}) == ["too_many_redirects"]


def test_an_error_status_fails_the_page_unless_the_spider_asks_for_it():
    pages = {URL: Reply("<h1>Gone", status=404)}
    assert run(THIS, pages).failed[URL].status == 404
    assert titles(pages, parse_status=[404]) == ["Gone"]


@pytest.mark.parametrize(("retries", "title"), [(2, "In"), (1, "retry_requested")])
def test_a_page_is_fetched_again_when_the_parser_asks(retries, title):
    replies = iter([Reply(status=503), "Blocked", "<h1>In"])
    assert titles({URL: lambda request: next(replies)}, retries=retries) == [title]


def test_an_exception_in_the_spider_fails_the_test():
    with pytest.raises(PageError, match=r"test_testing.py line \d+: ZeroDivisionError"):
        run(THIS, {URL: ""})


def test_the_manuals_spider_and_spec_pass_the_manuals_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", MANUAL.read_text(), re.S):
        Path(name).write_text(text)
    tests = {}
    exec(Path("test_cities.py").read_text(), tests)
    tests["test_a_profile_gets_its_city"]()
    shop = {URL + "shop": "<p class=product><a href=tea>Tea</a><b class=price>$2.50", URL + "tea": "<h1>Tea"}
    (item,) = run("shop.toml", shop).items
    assert (item["name"], item["price"]) == ("Tea", 2.5)


@pytest.mark.parametrize("budget", [{"max_pages": 2}, {"max_pages_per_host": 2}, {"max_queued": 1}])
def test_every_budget_gives_the_same_items_as_a_crawl(budget, shell, serve):
    pages = {f"/{number}": f"<h1>{number}</h1>" for number in range(1, 10)}
    pages = {"/": "<h1>0</h1>" + "".join(f"<a href={path}></a>" for path in pages), **pages}
    site = serve({path: ServerReply(body) for path, body in pages.items()})
    shell.write("spider.py", "from crawler import Retry\n" + inspect.getsource(parse))
    [(name, value)] = budget.items()
    crawled = shell.crawl("spider.py", site.url(), "--serial", f"--{name.replace('_', '-')}", value)
    tested = run(THIS, {site.url(path): body for path, body in pages.items()}, **budget).items
    assert [item["title"] for item in tested] == [item["title"] for item in crawled] == ["0", "1"]
