"""The hints and warnings that commands print."""

import shlex

from crawler import testing
from crawler.frontier.redis.waits import Wait, WaitReason
from crawler.runtime.settings import Settings
from crawler.service.queries.waits import describe
from tests.support.server import html, links, text

SPIDER = "def parse(page):\n    yield {'title': page.text('title')}"
QUICK = ("--serial", "--rate", 0, "--name", "shop")


def test_the_flag_that_a_withheld_page_points_to_frees_it_and_keeps_robots_txt(shell, serve):
    home = html("home", "<meta name=crawlery content=none>" + links("/open", "/closed"))
    site = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /closed"),
            "/": home,
            "/open": html("open", "", "X-Robots-Tag: crawlery: noindex"),
            "/closed": html("closed"),
        }
    )
    assert "--ignore-meta-robots overrides" in shell.run("run", site.url(), *QUICK, code=3).stderr
    items = shell.crawl(site.url(), "--serial", "--ignore-meta-robots")
    assert [item["title"] for item in items] == ["home", "open"]
    assert "/closed" not in site.targets()


def test_every_command_says_when_content_adds_nothing(shell, serve):
    url, spider, content = serve({"/": html("home")}).url(), shell.write("s.py", SPIDER), "--content=html"
    assert "--content" not in shell.run("run", spider, url, *QUICK, "--archive").stderr
    for command in (
        ("reparse", "shop"),
        ("run", spider, url, *QUICK),
        ("resume", "shop"),
        ("seed", url, "--name", "shop"),
        ("parse", url, spider),
        ("parse", url, "--css", "title"),
        ("shell", url),
    ):
        assert "warning: --content" in shell.run(*command, content).stderr, command
    assert "--content" not in shell.run("parse", url, content).stderr


def test_a_spec_is_told_which_field_gives_the_content(tmp_path, caplog):
    spec, pages = tmp_path / "s.toml", {"https://example.com/": "<h1>Tea</h1>"}
    spec.write_text('[pages.home]\nfields.title = "h1"\n')
    testing.run(spec, pages, content="html")
    spec.write_text(spec.read_text() + caplog.messages[0].partition("; add ")[2])
    assert testing.run(spec, pages).items == [{"title": "Tea", "content": "<h1>Tea</h1>"}]


def test_status_suggests_a_crawl_in_the_same_state_folder(shell):
    printed = shell.run("status", "--state", "my state").stdout
    assert printed.endswith(f"crawlery run URL --state {shlex.quote(str(shell.folder / 'my state'))}\n")


def test_a_suggested_resume_names_the_crawl():
    sentence = describe(Wait(WaitReason.SERIAL_RUN_ENDED), "shop", Settings.resolve(state="/crawls"))
    assert "`crawlery resume shop --state /crawls`" in sentence
