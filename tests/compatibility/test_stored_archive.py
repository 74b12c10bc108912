"""The two archived runs that an earlier release left in SQLite and in PostgreSQL can still be used."""

import json

import pytest
from warcio import ArchiveIterator

from tests.compatibility.sites import (
    ITEMS,
    KETTLE_MODIFIED,
    OUTLET,
    PHOTO,
    PHOTO_NAME,
    SECOND_ITEMS,
    SHOP,
    WWW,
    by_name,
    product,
)
from tests.compatibility.stored import FORMATS, SPIDER, cluster, postgres_archive, sqlite_archive
from tests.support.commands import json_lines
from tests.support.postgres import Postgres

pytestmark = [
    pytest.mark.parametrize("format_name", FORMATS),
    pytest.mark.parametrize("database", ["sqlite", "postgres"]),
]

# The outcome, reason, status and depth of each request of the second run.
RECORDS = {
    f"{SHOP}/": ("done", None, 200, 0),
    f"{SHOP}/kettle": ("done", None, 200, 1),
    f"{SHOP}/fan": ("failed", "http_500", 500, 1),
    f"{SHOP}/private": ("skipped", "robots", None, 1),
    f"{SHOP}/toaster": ("done", None, 200, 1),
    f"{SHOP}/toaster.png": ("done", None, 200, 2),
    f"{SHOP}/old-mixer": ("done", "redirect", 302, 1),
    f"{SHOP}/gone": ("failed", "http_404", 404, 1),
    f"{WWW}/mixer": ("done", None, 200, 1),
    f"{WWW}/radio": ("done", None, 200, 1),
    f"{WWW}/clock": ("done", None, 200, 1),
    f"{WWW}/search": ("done", None, 200, 1),
    f"{WWW}/lamp": ("done", None, 200, 1),
    f"{WWW}/shade": ("done", None, 200, 2),
    "https://outlet.test/": ("skipped", "no_https", None, 0),
    f"{OUTLET}/": ("done", None, 200, 0),
}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def archive(format_name, database, tmp_path, request):
    """The store beside an empty Redis, and the second edition of the site."""
    if database == "sqlite":
        store = sqlite_archive(format_name, tmp_path)
    else:
        store = postgres_archive(format_name, request.getfixturevalue("postgres"))
    with cluster(tmp_path, store, edition=2) as (shell, site):
        yield shell, site


def outcomes(records):
    by_url = {r["url"]: (r["outcome"], r["reason"], r["status"], r["depth"]) for r in records}
    assert len(by_url) == len(records)
    return by_url


def test_runs_lists_both_runs(archive):
    shell, _ = archive

    runs = json.loads(shell.run("runs", "shop", "--json").stdout)

    assert [(run["run"], run["complete"], run["archive"], run["items"]) for run in runs] == [
        (1, True, True, 11),
        (2, True, True, 11),
    ]


def test_an_export_gives_the_latest_items_and_their_file(archive):
    shell, _ = archive

    shell.run("export", "shop", "-o", "items.jsonl")

    assert by_name(shell.read_items("items.jsonl")) == SECOND_ITEMS
    assert (shell.folder / "files" / PHOTO_NAME).read_bytes() == PHOTO


def test_an_export_of_pages_gives_the_record_of_each_request(archive):
    shell, _ = archive

    assert outcomes(shell.records("shop")) == RECORDS


def test_a_warc_export_gives_the_archived_responses(archive):
    shell, _ = archive

    shell.run("export", "shop", "-o", "shop.warc.gz")

    statuses, bodies = {}, {}
    with (shell.folder / "shop.warc.gz").open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "response":
                url = record.rec_headers["WARC-Target-URI"]
                statuses[url] = int(record.http_headers.get_statuscode())
                bodies[url] = record.content_stream().read()
    assert statuses == {url: status for url, (_, _, status, _) in RECORDS.items() if status}
    assert bodies[f"{WWW}/clock"] == product("Café clock", 70).body.encode()
    assert bodies[f"{SHOP}/toaster.png"] == PHOTO


def test_changes_compares_the_two_runs(archive):
    shell, _ = archive

    changes = json_lines(shell.run("changes", "shop", "--json").stdout)

    assert sorted((one["change"], one["url"], one["old"], one["new"]) for one in changes) == [
        ("added", f"{WWW}/shade", None, SECOND_ITEMS["Shade"]),
        ("changed", f"{WWW}/lamp", ITEMS["Lamp"], SECOND_ITEMS["Lamp"]),
        ("removed", f"{WWW}/bulb", ITEMS["Bulb"], None),
    ]


def test_an_edited_spider_reparses_the_first_run_without_a_request(archive):
    shell, site = archive
    shell.write("shop.py", SPIDER.read_text(encoding="utf-8").replace('"price": int(', '"price": 100 * int('))

    items = json_lines(shell.run("reparse", "shop", "--run", 1, "--workers", 1, "-o", "-").stdout)

    assert by_name(items) == {
        name: item | {"price": 100 * item["price"]} if "price" in item else item
        for name, item in ITEMS.items()
    }
    assert site.hits == []


def test_a_reparse_finds_every_request_in_the_archive(archive):
    shell, _ = archive

    shell.run("reparse", "shop", "--workers", 1)

    assert outcomes(json_lines(shell.run("export", "shop", "--pages", "--run", 3).stdout)) == RECORDS


def test_a_recrawl_parses_the_archived_pages_that_the_site_calls_unchanged(archive):
    shell, site = archive

    items = shell.crawl("shop.py", f"{SHOP}/", "outlet.test", "--name", "shop", "--archive", "--serial")

    assert by_name(items) == SECOND_ITEMS
    status = shell.status("shop")
    # The home page sets a cookie and the search is a POST, so those two are fetched whole.
    assert (status["run"], status["statuses"]) == (3, {"304": 9, "200": 2, "302": 1, "404": 1, "500": 1})
    assert site.hits_of(f"{SHOP}/kettle")[0].headers["if-modified-since"] == KETTLE_MODIFIED
