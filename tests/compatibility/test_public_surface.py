"""What the manual of the last release offered is still there. Anything may be added to it."""

import json

import pytest

import crawler
from tests.compatibility.sites import BLOG, SHOP, routes
from tests.compatibility.stored import FORMATS, HERE, half_done_cluster
from tests.compatibility.surface import SECTIONS
from tests.support.server import ca_pem, html


def pinned_facts():
    _, *sections = (HERE / "public_surface.txt").read_text(encoding="utf-8").split("\n## ")
    return {title: facts for title, *facts in map(str.splitlines, sections)}


@pytest.mark.parametrize("section", pinned_facts())
def test_every_pinned_fact_still_holds(section, tmp_path):
    current = set(SECTIONS[section](tmp_path))

    assert [fact for fact in pinned_facts()[section] if fact not in current] == []


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("url", "https://example.com/other"),
        ("priority", 3),
        ("headers", {"Accept": "text/plain"}),
        ("method", "PUT"),
        ("body", b"a=1"),
        ("key", "second"),
        ("render", True),
        ("wait_for", ".price"),
    ],
)
def test_replace_takes_each_setting(keyword, value):
    request = crawler.Request("https://example.com/").replace(**{keyword: value})

    assert getattr(request, keyword) == value


def test_replace_takes_json():
    request = crawler.Request("https://example.com/").replace(json={"page": 2})

    assert (request.method, json.loads(request.body)) == ("POST", {"page": 2})


def test_crawl_takes_every_option_as_a_keyword(serve, redis_server, tmp_path):
    (tmp_path / "cookies.txt").write_text("# Netscape HTTP Cookie File\n")
    (tmp_path / "ca.pem").write_text(ca_pem())
    keywords = {
        "rate": 0,
        "host_concurrency": 1,
        "user_agent": "tester/1",
        "contact": "ops@example.com",
        "ignore_robots": True,
        "allow_domain": ["blog.test"],
        "include": ["blog"],
        "exclude": ["/4$"],
        "sitemaps": False,
        "allow_private": True,
        "max_pages": 50,
        "max_time": 100,
        "max_depth": 10,
        "max_pages_per_host": 50,
        "max_queued": 50,
        "timeout": 60,
        "retries": 0,
        "retry_delay": 1,
        "header": ["Accept-Language: pt"],
        "auth": "ann:secret",
        "cookies": str(tmp_path / "cookies.txt"),
        "proxy": [serve(routes()).origin],
        "ca_bundle": str(tmp_path / "ca.pem"),
        "render": False,
        "content": "html",
        "parse_status": [404],
        "archive": True,
        "max_body_mb": 1,
        "max_item_mb": 1,
        "max_links": 50,
        "max_nesting": 50,
        "max_url_length": 100,
        "max_redirects": 1,
        "parse_timeout": 60,
        "scheduler": "queued",
        "dedup": "bloom",
        "bloom_error_rate": 0.001,
        "workers": 1,
        "concurrency": 2,
        "task_rate": 0,
        "browsers": 0,
        "browser_concurrency": 1,
        "max_memory_mb": 1000,
        "redis": redis_server.url,
        "broker": redis_server.url,
        "store": str(tmp_path / "results.sqlite"),
        "state": str(tmp_path / "state"),
        "project": "keywords",
    }

    with crawler.crawl(f"{BLOG}/0", serial=True, **keywords) as crawl:
        assert [item["title"] for item in crawl.items()] == [f"Post {n}" for n in range(4)]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["wait", "blog", "--min-items", 3], 0),
        (["wait", "unknown"], 1),
        (["wait", "blog", "--unknown-flag"], 2),
        (["resume", "blog", "--rate", -1], 2),
        (["wait", "blog", "--min-items", 4], 3),
    ],
)
def test_exit_codes_keep_their_meanings(arguments, code, tmp_path):
    with half_done_cluster(FORMATS[0], tmp_path) as (shell, _):
        shell.run(*arguments, code=code)


def test_waiting_for_a_stopped_crawl_exits_with_130(tmp_path):
    with half_done_cluster(FORMATS[0], tmp_path) as (shell, _):
        shell.run("stop", "shop")
        shell.run("wait", "shop", code=130)


# Every test of the stored files passes CRAWLERY_REDIS_URL and CRAWLERY_STORE_URL.
@pytest.mark.parametrize(
    ("variable", "flag"), [("CRAWLERY_PROJECT", "--project"), ("CRAWLERY_BROKER_URL", "--broker")]
)
def test_a_variable_is_checked_as_its_flag(shell, variable, flag):
    shell.environment[variable] = "not valid"

    assert flag in shell.run("status", code=2).stderr


def test_crawlery_state_names_the_state_folder(cluster_shell, tmp_path):
    cluster_shell.environment["CRAWLERY_STATE"] = str(tmp_path / "state")

    cluster_shell.run("seed", f"{SHOP}/")

    assert (tmp_path / "state" / "results.sqlite").is_file()


def test_crawlery_chromium_names_the_browser(shell, serve, tmp_path):
    site = serve({"/": html("Home")})
    shell.environment["CRAWLERY_CHROMIUM"] = str(tmp_path / "missing-browser")

    assert "missing-browser" in shell.run("parse", site.url(), "--render", code=1).stderr
