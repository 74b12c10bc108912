"""Each example, run against the sample site over real HTTP."""

from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from json import loads
from pathlib import Path

import pytest
import requests
from urllib3 import HTTPHeaderDict

from crawler import CrawleryError, Request
from crawler.demo.server import demo_site
from crawler.http.media import media_type
from crawler.model.download import Response
from crawler.spiders.loading import load_spider, site_spider
from crawler.testing import Visit, walk

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def site() -> Iterator[str]:
    with demo_site() as origin:
        yield origin


def crawl(example: str | None, url: str | None = None, **arguments: str) -> list[Visit]:
    spider = load_spider(EXAMPLES / example) if example else site_spider()
    with closing(requests.Session()) as session:
        session.trust_env = False

        def fetch(request: Request) -> Response:
            assert request.url.startswith("http://127.0.0.1:")
            reply = session.request(
                request.method, request.url, headers=request.headers, data=request.body, allow_redirects=False
            )
            kind = media_type(reply.headers["Content-Type"], reply.content)
            return Response(
                request.url, reply.status_code, HTTPHeaderDict(reply.headers), reply.content, kind
            )

        return list(walk(spider, [Request(url)] if url else spider.start(arguments), fetch))


def items(visits: list[Visit]) -> list[dict]:
    assert [visit.error for visit in visits if visit.error] == []
    return [loads(item) for visit in visits for item in visit.output.items]


def test_the_sample_site_is_small_and_has_no_broken_or_outside_link(site):
    urls = [item["url"] for item in items(crawl(None, site))]
    assert f"{site}/cities" in urls
    assert len(urls) == len(set(urls)) == 41


def test_the_sample_site_takes_a_given_port_unless_it_is_in_use():
    with demo_site() as first:
        port = int(first.rpartition(":")[2])
        with pytest.raises(CrawleryError, match=f"port {port}"), demo_site(port):
            pass
    with demo_site(port) as second:
        assert second == first


def test_the_city_spider_carries_the_city_down_to_each_profile(site):
    people = items(crawl("cities.py", f"{site}/cities"))
    assert len(people) == 16
    assert {"name": "林晓", "age": 45, "job": "pilot", "city": "杭州"} in people


def test_the_city_spec_gives_the_same_items_as_the_city_spider(site):
    spec, spider = (crawl(name, f"{site}/cities") for name in ("cities.toml", "cities.py"))
    assert [visit.output.items for visit in spec] == [visit.output.items for visit in spider]


def test_the_soup_example_puts_each_departure_under_its_heading(site):
    found = items(crawl("timetable_soup.py", f"{site}/timetable"))
    assert [item["days"] for item in found] == ["Weekdays", "Weekdays", "Weekends"]
    assert found[2] == {"days": "Weekends", "time": "09:30", "destination": "the island"}


def test_the_shop_example_reads_every_page_of_the_list(site):
    products = items(crawl("shop.py", f"{site}/shop"))
    assert [product["sku"] for product in products] == [f"K-00{number}" for number in range(1, 9)]
    assert (products[5]["price"], products[5]["added"]) == ("1299.00", "2024-03-06")


def test_the_login_example_reads_pages_that_need_the_session(site):
    orders = items(crawl("login.py", site=site))
    assert len(orders) == 8
    assert orders[0] == {"order": "Order 1", "product": "Kettle"}


def test_the_login_example_says_so_when_the_password_is_wrong(site, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "guess")
    assert "could not log in: Wrong user or password" in crawl("login.py", site=site)[-1].error.detail


def test_the_api_example_posts_for_every_page(site):
    assert [book["id"] for book in items(crawl("json_api.py", site=site))] == list(range(1, 13))


def test_the_javascript_example_asks_for_a_browser_and_finds_nothing_without_one(site):
    (visit,) = crawl("javascript.py", site=site)
    assert (visit.request.render, visit.request.wait_for) == (True, ".quote")
    assert load_spider(EXAMPLES / "javascript.py").needs_browser
    assert items([visit]) == []


def test_the_docs_example_gives_markdown_without_the_menu_or_the_footer(site):
    pytest.importorskip("html_to_markdown")
    pages = {item["url"]: item["content"] for item in items(crawl("docs_to_markdown.py", f"{site}/docs/"))}
    assert sorted(pages) == [f"{site}/docs/{name}" for name in ("", "boil", "descale", "install")]
    boil = pages[f"{site}/docs/boil"]
    for part in ("# Boiling water", "## Steps", "**away from the edge**", f"[the manual]({site}/docs/)"):
        assert part in boil
    assert "kettle boil --litres 1" in boil
    assert "made up" not in boil and "Sample site" not in boil


def test_the_images_example_saves_each_image_under_the_name_in_its_item(site):
    visits = crawl("images.py", f"{site}/gallery")
    files = {name: body for visit in visits for name, body in visit.output.files.items()}
    assert [item["caption"] for item in items(visits)] == ["A red square", "A green square", "A blue square"]
    assert [item["file"] for item in items(visits)] == [
        f"{sha256(b).hexdigest()}.png" for b in files.values()
    ]
