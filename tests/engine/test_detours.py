"""Pages behind gates are neither lost nor doubled."""

from types import ModuleType

import pytest

from crawler import testing
from crawler.errors import PageError
from crawler.http.media import XHTML_NAMESPACE
from crawler.model.request import Request
from crawler.spiders.loading import site_spider
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.testing import Reply

A = "http://a.test/"
COOKIE = {"Set-Cookie": "ok=1"}


def redirect(url, status=302, **headers):
    return Reply("", status=status, headers={"Location": url, **headers})


def in_turn(*replies):
    left = iter(replies)
    return lambda request: next(left, replies[-1])


def titles(pages):
    def parse(page):
        yield {"title": page.text("title")}
        yield from (page.follow(link) for link in page.links("a"))

    spider = ModuleType("spider")
    parse.__module__, parse.__qualname__, spider.parse = "spider", "parse", parse
    result = testing.run(spider, {A: "<title>home</title><a href=/1></a><a href=/2></a>", **pages})
    assert not result.failed
    return sorted(item["title"] for item in result.items)


def refresh(content, how, **headers):
    if how == "header":
        return Reply("<title>wait</title>", headers={"Refresh": content, **headers})
    return Reply(f'<title>wait</title><meta http-equiv=Refresh content="{content}">', headers=headers)


@pytest.mark.parametrize("how", ["header", "meta"])
def test_a_gate_may_lead_back_by_a_refresh(how):
    pages = {A + n: in_turn(redirect("/gate"), f"<title>{n}</title>") for n in "12"}
    gate = in_turn(*(refresh(f"0; url=/{n}", how, **COOKIE) for n in "12"))
    assert titles(pages | {A + "gate": gate}) == ["1", "2", "home"]


@pytest.mark.parametrize(
    ("gate", "start", "media_type"),
    [
        (A + "gate", f"<style>{'p {}' * 5000}</style>", "text/html"),
        (A + "gate", f'<html xmlns="{XHTML_NAMESPACE}">', "text/xml"),
        ("http://sign-on.test/?next=%2F1", "", "text/html"),
        ("http://sign-on.test/?service=http%3A%2F%2Fa.test%2Fback", "", "text/html"),
    ],
    ids=["long", "XHTML", "on another site, with the path", "on another site, with the host"],
)
def test_any_gates_page_may_refresh(gate, start, media_type):
    markup = f'{start}<meta HTTP-EQUIV = "Refresh" content="0;url={A}1"/>'
    pages = {
        A + "1": in_turn(redirect(gate), "<title>1</title>"),
        gate: Reply(markup, headers={"Content-Type": media_type, **COOKIE}),
    }
    assert titles(pages) == ["1", "home"]


def test_another_sites_page_that_names_the_first_url_gives_no_item():
    other = "http://other.test/?from=a.test"
    assert titles({A + "1": redirect(other), other: "<title>other</title>"}) == ["home"]


def test_a_refresh_without_a_url_ignores_the_base():
    waiting = Reply("<base href=/other><meta http-equiv=refresh content=0>", headers=COOKIE)
    assert titles({A + "1": in_turn(waiting, "<title>1</title>")}) == ["1", "home"]


@pytest.mark.parametrize(
    ("gate", "tries"), [("gate", 2), ("gate?next=/2", 2), ("gate?next=%2F", 1), (f"gate?next={A}&a", 1)]
)
def test_a_home_page_gets_a_second_try_unless_the_gate_names_it(gate, tries):
    pages = {A: in_turn(redirect(A + gate), "home"), A + gate: in_turn(redirect("/2")), A + "2": in_turn("2")}

    def fetch(request):
        return testing._response(request.url, pages[request.url](request))

    visits = testing.walk(site_spider(), [Request(A), Request(A + "2")], fetch)
    assert [visit.request.url for visit in visits].count(A) == tries


@pytest.mark.parametrize("how", ["header", "meta"])
@pytest.mark.parametrize("content", ["1", "0;URL=/1"])
def test_a_page_may_set_a_cookie_and_load_itself_again(how, content):
    assert titles({A + "1": in_turn(refresh(content, how, **COOKIE), "<title>1</title>")}) == ["1", "home"]


def test_a_page_that_always_refreshes_is_given_once():
    assert titles({A + "1": refresh("2", "meta", **COOKIE)}) == ["home", "wait"]


@pytest.mark.parametrize(("content", "headers"), [("30", COOKIE), ("0", {}), ("0;url=/other", COOKIE)])
def test_any_other_refresh_is_part_of_a_page(content, headers):
    page = in_turn(refresh(content, "meta", **headers), "<title>1</title>")
    assert titles({A + "1": page}) == ["home", "wait"]


@pytest.mark.parametrize("headers", [COOKIE, {"Cache-Control": "private, no-store"}])
def test_a_permanent_redirect_that_may_be_a_detour_is_followed_to_a_known_url(headers):
    pages = {
        A + "1": in_turn(redirect("/2", 301, **headers), "<title>1</title>"),
        A + "2": in_turn(redirect("/1"), "<title>2</title>"),
    }
    asked = []
    noted = {url: lambda request: asked.append(request.url) or pages[request.url](request) for url in pages}
    assert titles(noted) == ["1", "2", "home"]
    assert asked == [A + "1", A + "2", A + "1", A + "2"]


@pytest.mark.parametrize("status", [301, 302])
def test_a_seed_whose_https_failed_once_is_fetched_when_http_leads_back_to_it(status):
    answers = iter([None, redirect("https://a.test/", status), Reply("<title>home</title>")])

    def fetch(request):
        if (reply := next(answers)) is None:
            raise PageError("timeout")
        return testing._response(request.url, reply)

    visits = list(testing.walk(site_spider(), [typed_seed("a.test")], fetch))
    assert [len(visit.output.items) for visit in visits] == [0, 0, 1]
