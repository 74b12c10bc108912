import gzip
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from crawler.browser import traffic
from crawler.browser.browser import Browser
from crawler.browser.chromium import find_chromium
from crawler.engine.fetch import download_of
from crawler.errors import CrawleryError
from crawler.http.downloader import HttpDownloader
from crawler.model.cookie import Cookie
from crawler.model.urls import host_of
from crawler.options import Options
from crawler.parsing.page import Page
from tests.support.programs import need
from tests.support.rendering import SHOW, failure, render, script, scripted, shown
from tests.support.server import HANG, Reply, Server, held, html, redirect, text
from tests.support.waiting import eventually


def running(processes):
    alive = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def test_a_page_comes_back_once_its_requests_have_shaped_it(browser):
    code = "show(await (await fetch('/a')).text()); show(await (await fetch('/b')).text())"
    routes = {
        "/": scripted(code, "X-Robots-Tag: nofollow"),
        "/a": Reply(gzip.compress("один".encode()), headers=["Content-Encoding: gzip"], delay=0.7),
        "/b": text("two"),
    }
    with Server(routes, tls=True) as site:
        response = render(browser, site)
    assert "<p>один</p><p>two</p>" in response.body.decode()
    assert response.body.startswith(b"<!DOCTYPE html><html>")
    assert (response.status, response.url, response.media_type) == (200, site.url(), "text/html")
    assert response.headers["x-robots-tag"] == "nofollow"
    assert "content-length" not in response.headers
    assert site.targets() == ["/", "/a", "/b"]
    assert {hit.headers["user-agent"] for hit in site.hits} == {Options().agent}


def test_a_legacy_encoding_becomes_utf8(browser, site):
    site.routes["/"] = Reply('<meta charset="gbk"><p>中文</p>'.encode("gbk"))
    response = render(browser, site, wait_for="p")
    assert "<p>中文</p>" in response.body.decode()
    assert response.headers["content-type"] == "text/html; charset=utf-8"


def test_wait_for_outlasts_an_idle_network_and_ignores_a_busy_one(browser, site):
    site.routes = {"/": scripted("fetch('/poll'); setTimeout(() => show('late'), 800)"), "/poll": HANG}
    assert shown(browser, site) == ["late"]


def test_polling_and_a_hanging_third_party_do_not_hold_the_page(browser, site, other, monkeypatch):
    monkeypatch.setattr(traffic, "OTHER_SITE_SHARE", 0.01)
    other.routes["*"] = HANG
    site.routes["/"] = scripted(f"fetch('{other.url()}'); setInterval(() => fetch('/tick'), 50); show('x')")
    assert shown(browser, site, wait_for=None) == ["x"]


@pytest.mark.parametrize(
    ("code", "wait_for", "told"),
    [("fetch('/slow')", None, "/slow"), ("", "h1", "'h1'"), ("for (;;);", None, "wait_for")],
)
def test_a_page_that_never_gets_ready_times_out_and_says_why(browser, site, code, wait_for, told):
    site.routes = {"/": scripted(code), "/slow": HANG}
    error = failure(
        browser, site, Options(timeout=6 if "slow" in code else 0.6), wait_for=wait_for, will_retry=True
    )
    assert (error.reason, error.retryable) == ("timeout", True)
    assert told in error.detail


def test_a_bad_selector_is_named(browser, site):
    site.routes["/"] = html("page")
    assert failure(browser, site, wait_for="p[").reason == "bad_request"


@pytest.mark.parametrize("reply", [redirect("/next", "Set-Cookie: a=1"), Reply("gone", 404), text("plain")])
def test_what_is_not_a_page_comes_back_untouched_without_chromium(site, reply, monkeypatch):
    monkeypatch.setenv("CRAWLERY_CHROMIUM", "no-such-browser")
    site.routes["/"] = reply
    with closing(Browser()) as browser:
        response = render(browser, site)
    assert (response.status, response.body.decode()) == (reply.status, reply.body or "")
    assert [cookie.name for cookie in download_of(response, 0, Options()).cookies] == (
        ["a"] if reply.status == 302 else []
    )
    assert site.targets() == ["/"]


@pytest.mark.parametrize(
    ("code", "target"),
    [("location = '/next'", "/next"), ("document.cookie = 'js=1'; location.reload()", "/")],
)
def test_a_script_that_leaves_the_page_is_a_redirect(browser, site, code, target):
    site.routes["/"] = html("page", f"<script>{code}</script>")
    response = render(browser, site)
    assert (response.status, response.headers["location"]) == (302, site.url(target))
    assert site.targets() == ["/"]


def test_a_meta_refresh_keeps_the_page(browser, site):
    site.routes["/"] = html("page", '<meta http-equiv=refresh content="0;url=/next"><p>stay</p>')
    assert shown(browser, site, wait_for=None) == ["stay"]
    assert site.targets() == ["/"]


def test_links_resolve_against_the_url_that_a_script_pushed(browser, site):
    site.routes["/"] = scripted("history.pushState(0, '', '/app/home'); show('x')")
    assert f'<base href="{site.url("/app/home")}">' in render(browser, site, wait_for="p").body.decode()


def test_cookies_go_in_and_changes_come_out(browser, site):
    code = "document.cookie = 'js=3'; await fetch('/api'); show(document.cookie)"
    site.routes = {
        "/": scripted(code, "Set-Cookie: page=2"),
        "/api": Reply(headers=["Set-Cookie: api=4; HttpOnly", "Set-Cookie: old=; Max-Age=0"]),
    }
    jar = [Cookie("login", "1", "127.0.0.1", http_only=True), Cookie("old", "0", "127.0.0.1")]
    response = render(browser, site, cookies=jar, wait_for="p")
    assert site.hits[0].headers["cookie"] == "login=1; old=0"
    assert site.hits[1].headers["cookie"] == "login=1; old=0; page=2; js=3"
    assert "<p>page=2; js=3</p>" in response.body.decode()
    outcome = {
        cookie.name: None if cookie.expired(time.time()) else cookie.value
        for cookie in response.browser_cookies
    }
    assert outcome == {"page": "2", "js": "3", "api": "4", "old": None}


def test_a_scripts_post_arrives_whole(browser, site):
    code = """for (const body of [new Uint8Array([0, 255]), new Blob(['blob']), 'x'.repeat(300000)])
        await fetch('/api', {method: 'POST', body, headers: {'X-Token': 't'}});
    show('sent')"""
    site.routes = {"/": scripted(code), "/api": text("ok")}
    shown(browser, site)
    assert [hit.body for hit in site.hits_of("/api")] == [b"\0\xff", b"blob", b"x" * 300_000]
    assert site.hits[1].headers["x-token"] == "t"


def test_each_hop_of_a_subrequest_gets_only_its_own_origins_secrets(browser, site, other):
    site.routes = {
        "/": scripted("show(await (await fetch('/go')).text())"),
        "/go": redirect(other.url("/to")),
    }
    other.routes["/to"] = Reply("there", headers=["Access-Control-Allow-Origin: *"])
    secrets = {site.url("/go"): {"Authorization": "Bearer s"}}
    assert shown(browser, site, headers_for=lambda url: secrets.get(url, {})) == ["there"]
    assert site.hits_of("/go")[0].headers["authorization"] == "Bearer s"
    assert "authorization" not in other.hits[0].headers


def test_a_page_cannot_read_another_origin_that_has_not_agreed(browser, site, other):
    other.routes["*"] = text("secret")
    site.routes["/"] = scripted(f"show(await fetch('{other.url()}').then(r => r.text(), () => 'refused'))")
    assert shown(browser, site) == ["refused"]
    assert other.targets() == ["/"]


def test_frames_and_workers_are_served_too(browser, site, other):
    other.routes = {
        "/frame": html("frame", "<script>fetch('/inner').then(() => top.postMessage(1, '*'))</script>"),
        "/inner": text("x"),
    }
    code = f"""add('iframe', {{src: '{other.url("/frame")}'}});
    await new Promise(done => onmessage = done);
    new Worker('/worker.js').onmessage = event => show(event.data)"""
    site.routes = {
        "/": scripted(code),
        "/worker.js": script("fetch('/data').then(r => r.text()).then(postMessage)"),
        "/data": text("worked"),
    }
    assert shown(browser, site) == ["worked"]
    assert other.targets() == ["/frame", "/inner"]


def test_robots_rules_hold_and_images_fonts_and_media_are_skipped(browser, site):
    markup = """<style>@font-face {font-family: f; src: url(/f.woff)} body {font-family: f}</style>text
    <img src=/i.png><video src=/v.mp4></video><link rel=prefetch href=/later>
    <script src=/forbidden.js></script><script src=/door.js></script><script src=/ok.js></script>"""
    site.routes = {"/": html("page", markup), "/door.js": redirect("/forbidden.js"), "*": script("")}
    render(browser, site, may_fetch=lambda url: "forbidden" not in url)
    assert sorted(site.targets()) == ["/", "/door.js", "/ok.js"]


def test_an_image_that_is_not_loaded_keeps_its_url_although_the_page_has_a_fallback(browser, site):
    site.routes["/"] = html("page", """<img src=/real.png onerror="this.src = '/missing.png'">""")
    assert Page(render(browser, site)).attr("img", "src") == "/real.png"
    assert site.targets() == ["/"]


def test_no_way_out_of_the_page_reaches_a_private_address(browser, site, other):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((other.address, 0))
        udp_host = "{}:{}".format(*udp.getsockname())
        code = f"""const url = '{other.url()}';
        for (const rel of ['preconnect', 'prefetch', 'prerender', 'stylesheet'])
            add('link', {{rel, href: url}});
        for (const tag of ['script', 'iframe', 'embed']) add(tag, {{src: url}});
        add('script', {{type: 'speculationrules', text: JSON.stringify({{prefetch: [{{urls: [url]}}]}})}});
        navigator.sendBeacon(url); open(url); new EventSource(url);
        new SharedWorker(URL.createObjectURL(new Blob([`fetch('${{url}}')`])));
        navigator.serviceWorker.register('/service.js');
        const peer = new RTCPeerConnection({{iceServers: [
            {{urls: 'stun:{udp_host}'}},
            {{urls: 'turn:{other.host}?transport=tcp', username: 'u', credential: 'c'}}]}});
        peer.createDataChannel('d');
        await peer.setLocalDescription();
        await Promise.allSettled([
            fetch(url), fetch('/bounce'), new WebTransport('https://{udp_host}/').ready,
            new Promise(done => new WebSocket('ws://{other.host}/').onclose = done)]);
        show('tried')"""
        site.routes = {
            "/": scripted(code),
            "/bounce": redirect(other.url()),
            "/service.js": script(f"fetch('{other.url()}')"),
        }
        rules = {"wait_for": None, "allow_private": lambda url: host_of(url) == site.address}
        assert shown(browser, site, **rules) == ["tried"]
        assert other.connections == 0
        assert select.select([udp], [], [], 0)[0] == []


def test_the_engine_paces_every_subrequest_after_the_document(browser, site):
    site.routes = {"/": scripted("await Promise.all([...'abc'].map(x => fetch(x))); show('x')")}
    site.routes["*"] = Reply(delay=0.03)
    events, slot = [], threading.Lock()

    def when_due(url, seconds, send):
        with slot:
            response = send()
            events.append(response.url)
            return response

    shown(browser, site, when_due=when_due, on_document=lambda request, response: events.append("document"))
    assert events[0] == "document"
    assert sorted(events[1:]) == [site.url(target) for target in ("/a", "/b", "/c")]
    assert site.most_at_once == 1


def test_a_fault_in_a_callback_comes_out_of_render(browser, site):
    site.routes["/"] = scripted("fetch('/a')")
    with pytest.raises(ZeroDivisionError):
        render(browser, site, may_fetch=lambda url: 1 / 0)


def test_static_scripts_are_fetched_once_for_a_crawl(browser, site):
    site.routes = {
        "/": html("page", "<script src=/app.js></script><script src=/live.js></script><p></p>"),
        "/app.js": script("", 'ETag: "1"'),
        "/live.js": script("", 'ETag: "1"', "Cache-Control: no-cache"),
    }
    with closing(HttpDownloader(Options())) as client:
        for _ in range(2):
            render(browser, site, client=client, wait_for="p")
    assert (len(site.hits_of("/app.js")), len(site.hits_of("/live.js"))) == (1, 2)


@pytest.mark.parametrize("code", ["show('x'.repeat(20000))", "for (let n = 0; ; n++) await fetch('/' + n)"])
def test_a_page_that_grows_past_the_size_limit_fails(browser, site, code):
    site.routes = {"/": scripted(code), "*": text("x" * 9000)}
    assert failure(browser, site, Options(max_body_mb=0.01), wait_for="p").reason == "too_large"


def test_threads_render_side_by_side_while_chromium_is_recycled(site):
    need("chromium")
    both_in = threading.Barrier(2, timeout=60)
    site.routes = {"/": scripted("await fetch('/meet'); show('x')")}
    site.routes["/meet"] = lambda hit: text(str(both_in.wait()))
    before = set(psutil.Process().children(recursive=True))
    with closing(Browser(pages_per_chromium=1)) as browser, ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda _: shown(browser, site), range(2))) == [["x"], ["x"]]
        eventually(lambda: not running(set(psutil.Process().children(recursive=True)) - before))


@pytest.mark.parametrize("victim", ["browser", "renderer", "driver", "frozen"])
def test_a_crash_is_retryable_and_the_next_page_gets_a_new_browser(browser, site, victim, monkeypatch):
    if victim == "frozen":
        monkeypatch.setattr("crawler.browser.browser.GRACE_SECONDS", 0.2)
        monkeypatch.setattr("crawler.browser.chromium.STOP_SECONDS", 0.5)
    release = threading.Event()
    site.routes = {"/": scripted("await fetch('/wait'); show('x')"), "/wait": held(release, text(""))}
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(failure, browser, site, Options(timeout=3 if victim == "frozen" else 20))
        eventually(lambda: site.hits_of("/wait"))
        chromium = browser._current.process
        family = [chromium, *chromium.children(recursive=True)]
        victims = {
            "renderer": [each for each in family if "--type=renderer" in " ".join(each.cmdline())],
            "driver": [chromium.parent()],
        }
        for process in victims.get(victim, [chromium]):
            process.send_signal(signal.SIGSTOP if victim == "frozen" else signal.SIGKILL)
        error = outcome.result()
    release.set()
    assert (error.reason, error.retryable) == ("browser_crashed", True)
    eventually(lambda: not running(family))
    assert shown(browser, site) == ["x"]


def test_no_chromium_outlives_an_owner_that_was_killed(site):
    need("chromium")
    site.routes = {"/": scripted("fetch('/wait')"), "/wait": HANG}
    program = f"""
from crawler.browser.browser import *
from crawler.http.downloader import HttpDownloader
from crawler.model.download import HttpRequest
from crawler.options import Options
request = HttpRequest({json.dumps(site.url())}, allow_private=True)
rules = SubrequestRules(allow_private=lambda url: True)
Browser().downloader(HttpDownloader(Options()), Options(), rules).fetch(request)"""
    with subprocess.Popen([sys.executable, "-c", program]) as owner:
        try:
            eventually(lambda: site.hits_of("/wait"))
            family = psutil.Process(owner.pid).children(recursive=True)
        finally:
            owner.kill()
    assert len(family) > 2
    eventually(lambda: not running(family))


def test_chromium_is_found_by_setting_before_path(tmp_path, monkeypatch):
    for name in ("chromium", "mine"):
        (tmp_path / name).touch(0o755)
        (tmp_path / name).write_text("#!/bin/sh\n")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CRAWLERY_CHROMIUM", raising=False)
    assert find_chromium() == str(tmp_path / "chromium")
    monkeypatch.setenv("CRAWLERY_CHROMIUM", str(tmp_path / "mine"))
    assert find_chromium() == str(tmp_path / "mine")
    monkeypatch.setenv("CRAWLERY_CHROMIUM", str(tmp_path / "missing"))
    with pytest.raises(CrawleryError, match="not a program"):
        find_chromium()


def test_a_broken_program_on_path_does_not_hide_a_browser_that_works(tmp_path, monkeypatch):
    for name, code in (("chromium-browser", 1), ("google-chrome", 0)):
        (tmp_path / name).touch(0o755)
        (tmp_path / name).write_text(f"#!/bin/sh\nexit {code}\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CRAWLERY_CHROMIUM", raising=False)
    assert find_chromium() == str(tmp_path / "google-chrome")


@pytest.mark.skipif(sys.platform == "darwin", reason="browsers are found outside PATH there")
def test_a_missing_chromium_comes_with_the_install_command(tmp_path, monkeypatch):
    monkeypatch.delenv("CRAWLERY_CHROMIUM", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(CrawleryError, match="playwright install chromium"):
        find_chromium()


@pytest.mark.parametrize("media_type", ["application/xhtml+xml", "text/xml"])
def test_xhtml_is_rendered_whole_even_if_it_is_not_well_formed(browser, site, media_type):
    code = f"<![CDATA[{SHOW} show(1 < 2 && 'é')]]>"
    body = f'<html xmlns="http://www.w3.org/1999/xhtml"><title/><body>a & b<br><script>{code}</script></html>'
    site.routes["/"] = Reply(body, type=media_type)
    assert shown(browser, site) == ["é"]


def test_a_shadow_root_that_a_script_makes_as_closed_is_read(browser, site):
    site.routes["/"] = scripted("add('div', {}).attachShadow({mode: 'closed'}).append(show('inside'))")
    assert shown(browser, site) == ["inside"]


def test_a_rendered_page_keeps_the_shadow_roots_that_it_declares(browser, site):
    inner = '<p><template shadowrootmode="closed"><a href="/inner"></a></template></p>'
    outer = f'<div><template shadowrootmode="open"><a href="/outer"></a>{inner}</template></div>'
    site.routes["/"] = html("page", f"<input><details></details>{outer}")
    page = Page(render(browser, site))
    assert [link.url for link in page.links()] == [site.url("/outer"), site.url("/inner")]
    assert page.attr("div > p > a", "href") == "/inner"
