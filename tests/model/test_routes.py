import pytest

from crawler import CrawleryError, Request, testing
from crawler.frontier.identity import LATEST_IDENTITY
from crawler.model.routes import route_in
from crawler.model.urls import path_of, wire_url
from crawler.spiders.site.spider import SiteSpider
from crawler.spiders.spider import SpiderSource


@pytest.mark.parametrize(
    ("href", "route"),
    [
        ("#/prices", "#/prices"),
        ("/app#!hours", "#!hours"),
        ("#/a b/é", "#/a%20b/%C3%A9"),
        ("#/guide#install", "#/guide"),
        *((href, "") for href in ("#top", "#/", "#!", "#!/", "/app", "#a#/b")),
    ],
)
def test_only_a_fragment_that_names_a_view_is_a_route(href, route):
    assert route_in(href) == route


def test_a_route_is_part_of_the_url_only_once_the_request_is_rendered():
    plain = Request("https://a.test/?utm_source=x#/prices")
    rendered = plain.replace(scroll=True)
    assert (plain.url, rendered.url) == (
        "https://a.test/?utm_source=x",
        "https://a.test/?utm_source=x#/prices",
    )
    assert rendered.replace(render=False).url == plain.url
    assert LATEST_IDENTITY.key(rendered.url) == "https://a.test/#/prices"
    assert (wire_url(rendered.url), path_of(rendered.url)) == (plain.url, "/?utm_source=x")
    assert rendered.redirected("https://a.test/app/", 301).url == "https://a.test/app/#/prices"


def test_a_link_on_a_plain_page_keeps_its_route_for_a_rendered_request():
    page = testing.page('<a href="/app#/prices">Prices</a>')
    (link,) = page.links()
    assert link.url == page.follow(link).url == "https://example.com/app"
    assert page.follow(link).replace(render=True).url == "https://example.com/app#/prices"


@pytest.mark.parametrize(
    ("heading", "routes"),
    [("", ["shop?id=7"]), ('<h2 id="setup"><a href="#/guide?id=setup"></a></h2>', ["guide", "shop"])],
)
def test_an_id_in_a_route_is_an_anchor_only_in_an_app_whose_headings_say_so(heading, routes):
    page = testing.page(testing.Reply(f'{heading}<a href="#/shop?id=7"></a>', responses={}))
    urls = SiteSpider(SpiderSource("site")).parse(Request(page.url), page).urls
    assert urls == [link.url for link in page.links()] == [f"{page.url}#/{route}" for route in routes]


async def open_menu(tab):
    await tab.click("nav")


def test_requests_with_different_actions_are_different_requests():
    changes = [{}, {"scroll": True}, {"click": "a"}, {"click": "b"}, {"act": open_menu}, {"screenshot": True}]
    requests = [Request("https://a.test/").replace(**change) for change in changes]
    assert len({Request.restore(one.url, one.extras()).fingerprint() for one in requests}) == len(changes)
    assert [request.render for request in requests] == [None, *[True] * 5]


def test_an_action_that_is_not_async_is_refused():
    with pytest.raises(CrawleryError, match="async def route_in"):
        Request("https://a.test/").replace(act=route_in)
