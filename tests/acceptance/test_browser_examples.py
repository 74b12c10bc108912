"""The examples that work a page in Chromium, on the sample site and with real workers."""

import json
import shutil

import pytest

from crawler.demo.server import demo_site
from tests.support.commands import ROOT, json_lines
from tests.support.programs import need

NOTES = [f"Note {number}" for number in range(1, 51)]


@pytest.fixture(scope="module")
def origin():
    need("chromium")
    with demo_site() as origin:
        yield origin


def example(shell, name):
    shutil.copy(ROOT / "examples" / name, shell.folder)
    return name


def test_actions_give_whole_lists_and_a_reparse_gives_the_same_items(shell, origin):
    spider = example(shell, "browser_actions.py")
    items = shell.crawl(spider, "--arg", f"site={origin}", "--archive", "--name", "notes")

    def notes(path):
        return [item["note"] for item in items if item["url"] == f"{origin}/js/{path}"]

    assert notes("more") == notes("feed") == notes("window") == NOTES
    assert notes("search") == [NOTES[3], *NOTES[39:49]]
    (components,) = [item for item in items if "price" in item]
    assert (components["price"], components["first_ferry"]) == ("Tea costs 2.50 today", "07:15 to the island")

    shell.run("reparse", "notes", "-o", "again.jsonl")
    again = shell.read_items("again.jsonl")
    assert sorted(map(json.dumps, again)) == sorted(map(json.dumps, items))
    assert (shell.folder / "files" / components["picture"]).read_bytes().startswith(b"\x89PNG")


def test_a_browser_login_serves_plain_and_rendered_requests(shell, origin):
    shell.environment["SITE"] = origin
    items = shell.crawl(example(shell, "browser_login.py"))
    assert [item["from"] for item in items] == ["a plain request", "a rendered page"]
    assert {item["message"] for item in items} == {"Your kettle has been sent."}


def test_a_spec_clicks_and_the_summary_says_when_it_was_cut_short(shell, origin):
    spec = example(shell, "load_more.toml")
    done = shell.run("run", spec, f"{origin}/js/more", "--rate", 0, "--max-steps", 2, "--serial", "-o", "-")
    assert [item["number"] for item in json_lines(done.stdout)] == list(range(1, 31))
    assert f"{origin}/js/more: stopped after 2 steps; --max-steps allows more" in done.stderr


def test_a_seed_keeps_its_hash_route_and_each_view_is_a_page(shell, origin):
    items = shell.crawl(
        f"{origin}/js/app#/prices", "--render", "--include", "/js/app", "--name", "app", "--serial"
    )
    assert [(item["url"], item["title"]) for item in items] == [
        (f"{origin}/js/app#/prices", "Prices"),
        (f"{origin}/js/app#/hours", "Opening hours"),
    ]
    assert f"found on {origin}/js/app#/prices" in shell.run("why", "app", f"{origin}/js/app#/hours").stdout


def test_the_summary_suggests_rendering_for_an_empty_shell(shell, origin):
    assert "add --render" in shell.run("run", f"{origin}/quotes", "--max-depth", 0, "--serial").stderr
