"""What a crawl gives its readers stays good when a run is not. No test gives a flag to make it so."""

import json
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.changing_shop import ChangingShop
from tests.support.commands import json_lines
from tests.support.manual import printed_file
from tests.support.server import html, links, text

RUN = ("run", "shop.py", "--serial", "-o", "shop.jsonl")


@pytest.fixture
def shell(cluster_shell):
    """Its commands share one Redis, which saves starting one for each."""
    return cluster_shell


@pytest.fixture
def shop(serve, shell):
    shop = ChangingShop(20)
    shop.server = serve({"*": shop})
    shell.write("shop.py", shop.spider(shop.server.origin))
    return shop


def prices(items):
    items = list(items)
    assert len({item["sku"] for item in items}) == len(items)
    return {item["sku"]: item["price"] for item in items}


def query(shell, script):
    with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite")) as store:
        *setup, last = script.split(";")
        store.executescript(";".join(setup))
        return store.execute(last).fetchall()


def view(shell, name="crawlery_latest_items"):
    return [json.loads(data) for (data,) in query(shell, f"SELECT data FROM {name}")]


def changes(shell, *flags):
    found = json_lines(shell.run("changes", "shop", "--json", *flags).stdout)
    return [(one["change"], (one["new"] or one["old"])["sku"]) for one in found]


def pages_in(folder):
    return sorted(path.read_text() for path in folder.glob("[!.]*"))


def test_a_run_without_items_exits_with_3_and_writes_only_an_output_that_is_new(shop, shell):
    shell.run(*RUN)
    good, shop.prices = shop.prices, {}
    done = shell.run(*RUN, "-o", "new.jsonl", "-o", "-", code=3)
    assert "Not healthy: 0 items, against 20" in done.stderr
    assert "run 2 is held back and run 1 stays published" in done.stderr
    assert prices(shell.read_items("shop.jsonl")) == good
    assert shell.read_items("new.jsonl") == []


def test_a_held_back_run_reaches_no_reader_until_it_is_accepted(shop, shell):
    shell.run(*RUN)
    shop.price_class = "cost"
    assert shell.run(*RUN, "-o", "-", code=3).stdout == ""
    upsert = printed_file("results.md", "SQLite", comment="--")
    assert query(shell, f"{upsert} SELECT count(price) FROM products") == [(20,)]
    exported = shell.run("export", "shop")
    assert prices(json_lines(exported.stdout)) == shop.prices
    assert "run 2, is held back" in exported.stderr
    assert changes(shell) == []
    assert query(shell, "SELECT DISTINCT number FROM crawlery_latest_pages") == [(1,)]
    broken = dict.fromkeys(shop.prices)
    assert prices(view(shell, "crawlery_live_items")) == broken
    assert prices(json_lines(shell.run("export", "shop", "--run", 2).stdout)) == broken
    verdicts = [line.split("\t")[5:] for line in shell.run("runs", "shop").stdout.splitlines()]
    assert verdicts == [["healthy", "published"], ["not healthy"]]
    assert "and kept 2" in shell.run("prune", "shop", "--keep", 1).stderr
    assert "is the published run" in shell.run("prune", "shop", "--run", 1, code=1).stderr

    (elsewhere := shell.folder / "elsewhere").mkdir()
    shell.start("accept", "shop", "--state", shell.folder / ".crawlery", folder=elsewhere).finish()
    assert prices(shell.read_items("shop.jsonl")) == prices(view(shell)) == broken
    shell.run("wait", "shop")
    shell.run(*RUN)


def test_no_strict_publishes_a_broken_run_but_does_not_judge_the_next_by_it(shop, shell):
    shell.run(*RUN)
    shop.price_class = "cost"
    assert "Not healthy" in shell.run(*RUN, "--no-strict").stderr
    assert set(prices(shell.read_items("shop.jsonl")).values()) == set(prices(view(shell)).values()) == {None}
    shell.run(*RUN, code=3)
    shop.price_class = "price"
    shell.run(*RUN)
    assert changes(shell) == []


def test_a_page_that_fails_keeps_its_item_and_its_file_and_returns_as_changed(shop, shell):
    command, old = (*RUN, "-o", "kb/"), dict(shop.prices)
    shell.run(*command)
    files = pages_in(shell.folder / "kb")
    shop.failing, shop.prices["S3"] = {"/p/S3"}, "9.99"
    for _ in range(2):
        assert "Kept 1 item from earlier runs, back to run 1" in shell.run(*command).stderr
        assert pages_in(shell.folder / "kb") == files
        assert prices(shell.read_items("shop.jsonl")) == prices(view(shell)) == old
        assert changes(shell) == []
        shell.run("prune", "shop", "--keep", 1)
    assert query(shell, "SELECT kept_from FROM crawlery_latest_items WHERE kept_from") == [(1,)]
    shop.failing = set()
    shell.run(*command)
    assert changes(shell) == [("changed", "S3")]


@pytest.mark.parametrize("reads_listings", [False, True])
def test_a_retry_of_the_published_run_replaces_what_it_had_kept(shop, shell, reads_listings):
    shop.per_page = 3
    shell.write("shop.py", shop.spider(shop.server.origin, reads_listings=reads_listings))
    shell.run(*RUN)
    shop.failing, shop.prices["S19"] = {"/list/6", "/p/S3"}, "9.99"
    shop.prices = {"N1": "1.00"} | shop.prices
    shell.run(*RUN)
    shell.run("prune", "shop", "--keep", 1)
    shop.failing = set()
    del shop.prices["S18"]
    shell.run("retry", "shop")
    assert "Resuming shop, run 2" in shell.run(*RUN).stderr
    assert prices(shell.read_items("shop.jsonl")) == prices(view(shell)) == shop.prices


def test_after_a_mended_redesign_only_the_real_edits_are_changes(shop, shell):
    shell.run(*RUN, "--archive")
    shop.price_class = "cost"
    shop.prices |= {"S1": "0.10", "S2": "0.20", "S7": "0.70"}
    shell.run(*RUN, "--archive", code=3)
    shell.run("reparse", "shop", "-o", "shop.jsonl", code=3)
    assert None not in prices(shell.read_items("shop.jsonl")).values()
    shell.write("shop.py", shop.spider(shop.server.origin))
    shell.run("reparse", "shop", "-o", "shop.jsonl")
    assert changes(shell) == [("changed", "S1"), ("changed", "S2"), ("changed", "S7")]
    assert "out of date" in shell.run("accept", "shop", "--run", 2, code=1).stderr
    assert prices(shell.read_items("shop.jsonl")) == shop.prices


def test_a_first_run_whose_parser_mostly_raises_is_held_back_and_its_readers_are_told(shop, shell):
    spider = shop.spider(shop.server.origin)
    shell.write("shop.py", spider.replace('    yield {"url"', '    assert sku[-1] in "05"\n    yield {"url"'))
    assert "16 of 22 requests failed as parser_error" in shell.run(*RUN, code=3).stderr
    assert len(shell.read_items("shop.jsonl")) == 4
    exported = shell.run("export", "shop")
    assert (len(json_lines(exported.stdout)), "is published yet" in exported.stderr) == (4, True)
    assert query(shell, "SELECT DISTINCT published FROM crawlery_latest_items") == [(0,)]


def test_the_same_budget_starts_a_new_run_and_a_higher_one_continues_it(shop, shell):
    shell.run(*RUN, "--max-pages", 10)
    shop.prices = dict.fromkeys(shop.prices, "1.00")
    assert "Crawling shop, run 2" in shell.run(*RUN, "--max-pages", 10).stderr
    assert [item["price"] for item in shell.read_items("shop.jsonl")] == ["1.00"] * 9
    assert "Resuming shop, run 2" in shell.run(*RUN).stderr
    assert prices(shell.read_items("shop.jsonl")) == shop.prices
    assert len(shop.server.hits_of("/list/0")) == 2


def test_the_same_time_starts_a_new_run_and_so_does_a_wider_scope(shop, shell):
    # How far a run gets in its time depends on the machine, so its health is not asked about.
    command = (*RUN, "--rate", 2, "--max-time", 2, "--exclude", "S1", "--no-strict")
    for number in (1, 2):
        assert f"Crawling shop, run {number}" in shell.run(*command).stderr
    assert "Crawling shop, run 3" in shell.run(*RUN).stderr


def test_repeating_seed_and_wait_repeats_the_crawl_and_a_new_seed_joins_the_run(shop, shell):
    shell.start("worker", "--workers", 1)
    for price in ("1.00", "2.00"):
        shop.prices = dict.fromkeys(shop.prices, price)
        shell.run("seed", "shop.py")
        shell.run("wait", "shop")
        assert prices(shell.items("shop")) == shop.prices
    # The same command is a repeat, even if the spider has a further seed by now.
    spider = shop.spider(shop.server.origin)
    shell.write("shop.py", f"{spider}\nstart += ['{shop.server.url('/list/8')}']\n")
    assert "Added 2 seeds to shop, run 3" in shell.run("seed", "shop.py").stderr
    shell.run("wait", "shop")
    seeds = [shop.server.url("/list/0"), shop.server.url("/list/9")]
    assert "Added 1 seed to shop, run 3" in shell.run("seed", *seeds, "--name", "shop").stderr
    shell.run("wait", "shop")
    # The URLs come from stdin, which cannot be read twice, and the crawl keeps its spider.
    again = shell.run("seed", "--seeds", "-", "--name", "shop", stdin="\n".join(seeds))
    assert "Added 2 seeds to shop, run 4" in again.stderr
    shell.run("wait", "shop")
    assert prices(shell.items("shop")) == shop.prices
    assert "Crawling shop, run 5" in shell.run(*RUN).stderr


def test_a_check_holds_a_run_back_whether_seed_or_a_late_wait_gives_it(shop, shell):
    shell.start("worker", "--workers", 1)
    shell.run("seed", "shop.py")
    shell.run("wait", "shop")
    shell.run("seed", "shop.py", "--min-items", 50)
    assert "20 items is fewer than --min-items 50" in shell.run("wait", "shop", code=3).stderr
    assert shell.status("shop")["published_run"] == 1
    shell.run("wait", "shop", "--min-items", 20)
    assert shell.status("shop")["published_run"] == 2
    shell.run("wait", "shop", "--min-items", 21, code=3)
    assert shell.status("shop")["published_run"] == 1


def test_a_fall_of_a_tenth_each_night_is_held_back_until_it_is_accepted(serve, shell):
    shop = ChangingShop(100, per_page=100)
    shell.write("shop.py", shop.spider(serve({"*": shop}).origin, reads_listings=True))
    for code in (0, 0, 0, 3):
        done = shell.run(*RUN, code=code)
        shop.prices = dict(list(shop.prices.items())[: len(shop.prices) * 9 // 10])
    assert "Items fell from 100 in run 1 to 72. It fell a little at a time." in done.stderr
    assert len(shell.read_items("shop.jsonl")) == 81
    shell.run("accept", "shop")
    shell.run(*RUN)


TRIALS = {
    "a small budget": lambda site: ("--max-pages", 5),
    "a narrower scope": lambda site: ("--include", "/p/S[0-2]$"),
    "other seeds": lambda site: (site.url("/list/1"), "--name", "shop"),
}


@pytest.mark.parametrize("trial", TRIALS.values(), ids=TRIALS)
def test_a_trial_passes_but_takes_the_place_of_no_full_run(shop, shell, trial):
    shell.run(*RUN, "-o", "kb/")
    done = shell.run("run", "shop.py", *trial(shop.server), "--serial", "-o", "trial.jsonl", "-o", "kb/")
    assert "This is a trial, so run 1 stays published" in done.stderr
    assert 0 < len(shell.read_items("trial.jsonl")) <= 10
    assert len(pages_in(shell.folder / "kb")) == len(view(shell)) == 20
    shop.prices = dict(list(shop.prices.items())[:12])
    full = shell.run(*RUN, code=3).stderr
    assert "Crawling shop, run 3" in full and "12 items, against 20 in run 1" in full


def test_a_trial_that_was_accepted_by_mistake_can_be_undone(shop, shell):
    shell.run(*RUN)
    shell.run(*RUN, "--max-pages", 5, "--no-strict")
    assert len(view(shell)) == 20
    undo = shell.run("accept", "shop").stderr.partition("fuller run: crawlery ")[2].splitlines()[0]
    assert len(view(shell)) == 4
    shell.run(*undo.split())
    assert len(view(shell)) == 20
    assert "against 20 in run 1" in shell.run(*RUN).stderr


def test_a_reparse_of_a_run_that_ended_on_its_budget_removes_nothing(shop, shell):
    command = (*RUN, "--archive", "--max-pages", 22, "-o", "kb/")
    shell.run(*command)
    shop.prices = {f"N{number}": "1.00" for number in range(4)} | shop.prices
    shell.run(*command)
    published, files = prices(view(shell)), pages_in(shell.folder / "kb")
    assert len(published) > 20
    shell.run("reparse", "shop", "-o", "kb/")
    assert (prices(view(shell)), pages_in(shell.folder / "kb"), changes(shell)) == (published, files, [])


def test_a_narrower_crawl_is_judged_by_its_own_runs_and_published_once_it_is_accepted(shop, shell):
    narrower = (*RUN, "--include", "/p/S[0-4]$")
    shell.run(*RUN)
    shell.run(*narrower)
    shop.price_class = "cost"
    assert "against 5 in run 2" in shell.run(*narrower, code=3).stderr
    assert "It is a trial" in shell.run("accept", "shop").stderr
    assert len(view(shell)) == 20
    shell.run("accept", "shop")
    assert "trial" not in shell.run(*narrower).stderr
    assert query(shell, "SELECT number, count(*) FROM crawlery_latest_items") == [(4, 5)]


def test_a_field_that_is_removed_on_purpose_takes_the_one_command_in_the_message(shop, shell):
    shell.run(*RUN)
    shell.write("shop.py", shop.spider(shop.server.origin).replace(' "price": price,', ""))
    advice = shell.run(*RUN, code=3).stderr.partition("say so with: crawlery ")[2].splitlines()[0]
    shell.run(*advice.split())
    assert [item for item in shell.read_items("shop.jsonl") if "price" in item] == []
    shell.run(*RUN)


def test_require_can_name_a_type_and_a_mistyped_type_or_item_key_is_an_error(shop, shell):
    spider = shop.spider(shop.server.origin)
    shell.write(
        "shop.py", spider.replace("def parse(page):", 'def parse(page):\n    yield {"a.b": page.url}')
    )
    shell.run(*RUN, "--require", "product.price", "--require", "a.b", "--max-failed", 0)
    assert "its item has no" in shell.run(*RUN, "--require", "parse.price", code=3).stderr
    assert 'did you mean "product"?' in shell.run(*RUN, "--require", "produkt.price", code=3).stderr
    assert 'the --item-key skuu; did you mean "sku"?' in shell.run(*RUN, "--item-key", "skuu", code=3).stderr


def test_a_table_follows_the_published_run_and_its_password_is_never_shown(shop, shell, postgres):
    url = postgres.new_database()
    command = (
        "run",
        "shop.py",
        "--serial",
        "--item-key",
        "sku",
        "-o",
        f"{url}?table=products",
    )
    said = []

    def night(*flags, code=0):
        said.append(shell.run(*command, *flags, code=code).stderr)
        with psycopg.connect(url) as database:
            return dict(database.execute("SELECT sku, price FROM products").fetchall())

    assert night() == shop.prices
    del shop.prices["S1"]
    shop.failing, shop.prices["S2"] = {"/p/S3"}, "0.20"
    good = dict(shop.prices)
    assert night() == good
    shop.prices["S0"] = "trial"
    assert night("--max-pages", 3) == good
    shop.price_class = "cost"
    assert night("--max-pages", 3, code=3) == good
    assert "Wrote" not in shell.run("accept", "shop").stderr
    assert night(code=3) == good
    said.append(shell.run("accept", "shop").stderr)
    assert 'Wrote 19 items to the table "products"' in said[-1]
    hits = len(shop.server.hits)
    said.append(shell.run(*command[:-1], f"{url}x?table=products", code=1).stderr)
    assert ("cannot open the database" in said[-1], len(shop.server.hits)) == (True, hits)
    assert f":{urlsplit(url).password}" not in "".join(said)


def test_a_mirror_keeps_a_page_that_failed_with_its_links_and_removes_one_that_is_gone(serve, shell):
    pages = {f"/{name}": html(name, f'<img src="/{name}.png">') for name in "abcdef"}
    images = {f"{path}.png": text(path) for path in pages}
    site = serve({"/": html("home", links(*pages))} | pages | images)
    command = (
        "run",
        site.url(),
        "--name",
        "copy",
        "--serial",
        "--rate",
        0,
        "--retries",
        0,
        "--mirror",
        "copy",
    )

    def files():
        return {path.name for path in (shell.folder / "copy").glob("*/*")}

    shell.run(*command)
    whole = files()
    site.routes["/a"] = text("try later", 500)
    assert "0 new or changed" in shell.run(*command).stderr
    assert files() == whole
    site.routes |= {"/a": pages["/a"], "/b": text("gone", 404)}
    shell.run(*command)
    assert {name.partition(".")[0] for name in whole - files()} == {"b"}
    assert len(whole - files()) == 2
