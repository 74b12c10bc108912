import asyncio
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from crawler.browser import scroll_and_click
from crawler.demo.pages import respond
from crawler.options import Options
from crawler.parsing.page import Page
from tests.support.rendering import failure, render, scripted
from tests.support.server import HANG, Reply, html, in_turn, redirect, text

ENDLESS_BUTTON = (
    "add('button', {onclick: async () => show(await (await fetch('/row?' + Math.random())).text())})"
)


@pytest.fixture(autouse=True)
def _shorter_end(monkeypatch):
    monkeypatch.setattr(scroll_and_click, "END_SECONDS", 1.0)


def test_a_list_that_never_ends_is_kept_when_its_time_is_up(browser, site):
    site.routes = {"/": scripted(ENDLESS_BUTTON), "*": in_turn(text("one"), HANG)}
    response = render(browser, site, Options(action_timeout=2), click="button")
    assert Page(response).texts("p") == ["one"]
    assert response.rendering.cut_short == "stopped after 2 s; --action-timeout allows more"


def test_a_list_whose_last_request_fails_is_cut_short(browser, site):
    code = "add('button', {onclick: () => fetch('/row?key=secret').then(reply => reply.ok && show('row'))})"
    site.routes = {"/": scripted(code), "*": in_turn(text(""), replace(text(""), status=503))}
    rendering = render(browser, site, Options(retry_delay=0), click="button").rendering
    assert rendering.cut_short == f"could not load {site.url('/row')} (http_503)"


def test_a_click_selector_that_matches_nothing_is_named(browser, site):
    site.routes["/"] = html("page", "<button>More</button>")
    rendering = render(browser, site, click=".more").rendering
    assert "no visible, enabled element matches '.more'" in rendering.failed_load


def test_a_button_that_always_sends_the_same_slow_request_is_waited_for_each_time(browser, site):
    code = """const button = add('button', {onclick: async () => {
        const row = await (await fetch('/next')).text();
        row ? show(row) : button.remove() }})"""
    rows = in_turn(*map(text, "abcd"), replace(text("e"), delay=1.5), text(""))
    site.routes = {"/": scripted(code), "/next": rows}
    assert Page(render(browser, site, click="button")).texts("p") == list("abcde")


def test_a_clock_on_the_page_is_nothing_new(browser, site):
    code = "add('button', {}); const clock = show(''); setInterval(() => clock.textContent = Date.now(), 50)"
    site.routes["/"] = scripted(code)
    assert (
        render(browser, site, Options(max_steps=2), click="button", scroll=True).rendering.cut_short is None
    )


def test_each_rows_own_button_is_clicked_once_even_under_a_banner(browser, site):
    code = """for (const row of 'abc') add('button', {onclick: () => show(row)});
        add('div', {style: 'position: fixed; inset: 0'})"""
    site.routes["/"] = scripted(code)
    assert Page(render(browser, site, click="button")).texts("p") == ["a", "b", "c"]


def test_a_click_that_leads_to_another_page_keeps_this_one(browser, site):
    site.routes["/"] = html("page", '<p>rows</p><a href="/?page=2">More</a>')
    response = render(browser, site, click="a")
    assert (Page(response).texts("p"), site.targets()) == (["rows"], ["/"])
    assert "follow it as a link" in response.rendering.cut_short


def test_replies_come_in_the_order_of_their_calls_and_redirects_are_left_out(browser, site):
    code = """const slow = fetch('/slow'); await fetch('/moved');
        const xhr = new XMLHttpRequest(); xhr.open('POST', '/gone', false); xhr.send();
        await slow; show('x')"""
    slow = Reply('{"a": 1}', type="application/json", delay=0.3)
    site.routes = {"/": scripted(code), "/slow": slow, "/moved": redirect("/to"), "/to": text("to")}
    replies = Page(render(browser, site, wait_for="p")).responses
    assert [(reply.url, reply.status) for reply in replies] == [
        (site.url("/slow"), 200),
        (site.url("/to"), 200),
        (site.url("/gone"), 404),
    ]
    assert (replies[0].json(), replies[1].body) == ({"a": 1}, b"to")


def test_frames_are_pages_with_their_own_urls(browser, site):
    site.routes = {
        "/": html("page", '<iframe src="/in/frame"></iframe><iframe src="/forbidden"></iframe>'),
        "/in/frame": html("frame", '<a href="next"></a><iframe srcdoc="<p>inner</p>"></iframe>'),
    }
    frame, inner = Page(render(browser, site, may_fetch=lambda url: "forbidden" not in url)).frames
    assert (frame.links("a")[0].url, inner.text("p")) == (site.url("/in/next"), "inner")


def test_a_screenshot_has_the_whole_page_and_its_lazy_images(browser, site):
    image = respond("GET", "/images/red.png", "", "", b"").body
    markup = '<body style="margin: 0"><div style="height: 9000px"></div><img loading=lazy src=/red.png>'
    site.routes = {"/": html("page", markup), "/red.png": Reply(image, type="image/png")}
    picture = render(browser, site, screenshot=True).rendering.screenshot
    assert site.targets() == ["/", "/red.png"]
    assert struct.unpack(">I", picture[20:24])[0] >= 9032


def test_a_page_starts_with_the_local_storage_that_it_is_given(browser, site):
    site.routes["/"] = scripted("show(localStorage.token); localStorage.token = 'changed'")
    given = {site.url().rstrip("/"): {"token": "given"}}
    assert Page(render(browser, site, wait_for="p", local_storage=given)).text("p") == "given"
    assert Page(render(browser, site, wait_for="p")).text("p") == ""


async def press_button(tab):
    await tab.click("button")


def test_an_action_may_send_a_form_and_the_parser_gets_the_page_that_it_leads_to(browser, site):
    site.routes = {
        "/": html("form", "<form method=post action=/send><button name=a value=1>Go</button></form>"),
        "/send": redirect("/done/", "Set-Cookie: sent=1"),
        "/done/": html("done", '<a href="next"></a>'),
    }
    response = render(browser, site, act=press_button)
    page = Page(response)
    assert (page.url, page.links()[0].url) == (site.url("/done/"), site.url("/done/next"))
    assert (site.hits_of("/send")[0].body, response.browser_cookies[0].name) == (b"a=1", "sent")

    error = failure(browser, site, act=press_button, may_fetch=lambda url: "send" not in url)
    assert (error.reason, len(site.hits_of("/send"))) == ("robots", 1)


async def hangs(tab):
    await asyncio.Event().wait()


async def never_yields(tab):
    while True:
        time.sleep(0.01)


async def closes_chromium(tab):
    await tab.context.browser.close()


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (hangs, "timeout"),
        pytest.param(never_yields, "timeout", marks=pytest.mark.long),
        (closes_chromium, "browser_crashed"),
    ],
)
def test_a_bad_action_fails_its_own_page_alone(browser, site, other, act, reason):
    site.routes["/"] = html("page")
    with ThreadPoolExecutor(1) as thread:
        bad = thread.submit(failure, browser, site, Options(timeout=10, action_timeout=0.5), act=act)
        # This page is open for as long as the bad one is.
        other.routes = {
            "/": scripted("await fetch('/wait'); show('fine')"),
            "/wait": lambda hit: text(bad.result().reason),
        }
        assert Page(render(browser, other, Options(timeout=100), wait_for="p")).text("p") == "fine"
    assert bad.result().reason == reason
