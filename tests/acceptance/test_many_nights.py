"""A month of nightly runs, against a model of what each night should publish."""

import json
import random
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy import text

import crawler
from crawler.store.store import Store, database_at
from tests.support.changing_shop import ChangingShop
from tests.support.commands import json_lines

NIGHTS = 30
# This runs a command, and kills it when the function that it is given returns for the first time.
KILLED_AFTER = """
import os, pkgutil, sys
from crawler.cli import main

owner, _, name = sys.argv.pop(1).rpartition(".")
function = getattr(pkgutil.resolve_name(owner), name)

def die_after(*arguments, **keywords):
    function(*arguments, **keywords)
    os.kill(os.getpid(), 9)

setattr(pkgutil.resolve_name(owner), name, die_after)
main()
"""
# In order: after the verdict, inside the transaction that publishes, after that transaction, after the file
# is written, after the folder's manifest is saved, and after the first page is moved into the folder.
KILL_POINTS = (
    "crawler.features.health.history._save",
    "crawler.store.publishing._insert_kept",
    "crawler.store.publishing.publish",
    "crawler.export.exporter._write_file",
    "crawler.export.manifest.Manifest.save",
    "pathlib.Path.replace",
)


@pytest.fixture
def client(cluster_shell, store_url, monkeypatch):
    monkeypatch.chdir(cluster_shell.folder)
    cluster_shell.environment["CRAWLERY_STORE_URL"] = store_url
    with crawler.connect(redis=cluster_shell.environment["CRAWLERY_REDIS_URL"], store=store_url) as client:
        yield client


def edit(shop, chance, night, share):
    """Remove, add and reprice about this share of the products each. New ones may come anywhere."""
    products = []
    for position, (sku, price) in enumerate(shop.prices.items()):
        if chance.random() < share:
            products.append((f"N{night}x{position}", "5.00"))
        if chance.random() >= share:
            products.append((sku, f"{night}.25" if chance.random() < share else price))
    shop.prices = dict(products)


def after_healthy_night(shop, published):
    """What was read is new, what a failure has hidden stays as it was, and the rest is gone."""
    linked, has_whole_listing = [], True
    for path, skus in shop.listings().items():
        has_whole_listing &= path not in shop.failing
        linked += skus if has_whole_listing else []
    kept = {sku: price for sku, price in published.items() if sku in linked or not has_whole_listing}
    return kept | {sku: shop.prices[sku] for sku in linked if f"/p/{sku}" not in shop.failing}


def pairs(items):
    return sorted((item["sku"], item["price"]) for item in items)


def apply(changes, replica):
    for change in changes:
        sku = (change.old or change.new)["sku"]
        assert replica.pop(sku, None) == (change.old and change.old["price"])
        replica |= {sku: change.new["price"]} if change.new else {}


@pytest.mark.long
def test_each_night_publishes_what_the_last_healthy_one_gives(client, cluster_shell, store_url, serve):
    chance, shop = random.Random(store_url.startswith("postgres")), ChangingShop(70, per_page=5)
    origin, published, replica = serve({"*": shop}).origin, {}, {}
    nights = chance.sample(range(2, NIGHTS - 2), 15)
    outages, redesign, listing_failures = nights[:3], nights[3], {night | 1 for night in nights[4:8]}
    broken = {*outages, redesign, redesign + 1}
    kills = dict(
        zip((night for night in nights[8:] + nights[4:8] if night not in broken), KILL_POINTS, strict=False)
    )
    assert len(kills) == len(KILL_POINTS)
    had_listing_failure, table = False, f"{database_at(store_url).url}?table=products"

    for night in range(NIGHTS):
        edit(shop, chance, night, 0.03)
        paths = [f"/p/{sku}" for sku in shop.prices]
        shop.failing = set(chance.sample(paths, chance.randint(1, 2)) if 0 < night < NIGHTS - 1 else ())
        if night in outages:
            shop.failing |= {chance.choice(["/list/0", "/list/3", "/list/7"])}
        elif night in listing_failures and not had_listing_failure:
            shop.failing |= {max(shop.listings(), key=lambda path: int(path[6:]))}
        shop.price_class = "cost" if night >= redesign else "price"
        if night in (0, redesign + 2):
            cluster_shell.write("shop.py", shop.spider(origin))

        if night in kills:
            command = ("run", "shop.py", "--serial", "-o", "shop.jsonl", "-o", "kb/")
            killed = cluster_shell.start("-c", KILLED_AFTER, kills[night], *command, program=sys.executable)
            killed.finish(-signal.SIGKILL)
            either = [sorted(state.items()) for state in (published, after_healthy_night(shop, published))]
            assert pairs(cluster_shell.read_items("shop.jsonl")) in either
            assert pairs(in_view(store_url)) in either
        was_published = False
        with suppress(crawler.CheckFailed):
            client.run("shop.py", serial=True, output=["shop.jsonl", "kb/", table])
            was_published = True
        assert was_published == (night not in broken), night

        if was_published:
            published = after_healthy_night(shop, published)
            had_listing_failure = any(path.startswith("/list") for path in shop.failing)
            replica = replica or dict(published)
            apply(client.changes("shop") if night else (), replica)
        expected = sorted(published.items())
        assert pairs(json_lines(Path("shop.jsonl").read_text())) == expected, night
        assert pairs(in_view(store_url)) == expected, night
        assert sorted(rows_of(store_url, "SELECT sku, price FROM products")) == expected, night
        files = [path.read_text().partition("\n---\n\n")[2] for path in Path("kb").glob("[!.]*")]
        assert sorted(tuple(content.split(" costs ")) for content in files) == expected, night
        assert replica == published, night
        if night % 4 == 0:
            client.prune("shop", keep=1)
    assert replica == shop.prices


def rows_of(store_url, query):
    with Store.open(store_url, create=False) as store:
        return [tuple(row) for row in store.database.rows(text(query))]


def in_view(store_url):
    return [
        json.loads(data)
        for (data,) in rows_of(store_url, "SELECT CAST(data AS text) FROM crawlery_latest_items")
    ]


@pytest.mark.long
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("size", [5, 50, 5000])
def test_a_site_that_changes_by_a_few_percent_gives_no_false_alarm(client, cluster_shell, serve, size):
    chance, is_large = random.Random(size), size > 50
    shop = ChangingShop(size, per_page=100 if is_large else 10)
    cluster_shell.write("shop.py", shop.spider(serve({"*": shop}).origin, reads_listings=is_large))
    for night in range(NIGHTS):
        edit(shop, chance, night, 0.04)
        shop.failing = {f"/p/{sku}" for sku in shop.prices if chance.random() < 0.02}
        status = client.run("shop.py", serial=True).status
        assert (status.health.warnings, status.published_run) == ((), night + 1)
