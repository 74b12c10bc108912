"""A broken run says that it is broken, and replaces nothing."""

import re

import pytest

from tests.support.commands import PROGRAMS, ROOT, Shell
from tests.support.manual import printed_file
from tests.support.members import MembersShop, members_spider
from tests.support.metrics import scrape
from tests.support.redis_server import RedisServer
from tests.support.server import Server
from tests.support.shop import PRODUCTS, Shop, shop_spider
from tests.support.waiting import eventually

RUN = ("run", "shop.py", "--serial", "-o", "shop.csv")
BREAKS = {
    "an expired session": (
        {"lasts": 23},
        r"37 of 64 requests were redirected to \S+/login, which looks like a login, so the session may have",
    ),
    "a ban": ({"bans_after": 10}, "50 of 64 requests failed as http_403: the site may have banned"),
    "a renamed pager": ({"pager": "more"}, "Items fell from 60 in run 1 to 28. .* check the pager"),
    "a broken selector": (
        {"prices_moved": True},
        r'The field "price" is filled in 67% of items \(40 of 60\)',
    ),
    "a wrong password": ({"password": "new"}, r"No item came .* POST \S+/login, .* check the password"),
}


def warnings_of(done):
    return "\n".join(line for line in done.stderr.splitlines() if line.startswith("warning: "))


def run_script(shell, name, code=0):
    shell.environment["PATH"] = f"{PROGRAMS}:{shell.environment['PATH']}"
    shell.write(name, printed_file("health.md", name))
    return shell.start(name, program="/bin/sh").finish(code)


@pytest.fixture
def shop(serve, shell):
    site = Shop()
    shell.write("shop.py", shop_spider(serve(site.routes).origin))
    return site


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """The shop, and a terminal in which its first run has been exported."""
    site = Shop()
    with (
        Server(site.routes) as server,
        RedisServer() as redis,
        Shell(tmp_path_factory.mktemp("health"), CRAWLERY_REDIS_URL=redis.url) as shell,
    ):
        shell.write("shop.py", shop_spider(server.origin))
        assert warnings_of(shell.run(*RUN)) == ""
        yield site, shell


@pytest.mark.parametrize(("change", "warning"), BREAKS.values(), ids=BREAKS)
def test_a_break_is_named_and_replaces_no_file_and_removes_no_item(crawled, change, warning):
    site, shell = crawled
    good = (shell.folder / "shop.csv").read_bytes()
    site.change(**change)
    broken = shell.run(*RUN, code=3)
    assert "Crawling shop" in broken.stderr
    assert re.search(warning, warnings_of(broken))
    assert (shell.folder / "shop.csv").read_bytes() == good
    assert good.count(b"\n") == 1 + PRODUCTS
    assert (
        "removed" not in shell.run("changes", "shop", "--from", 1, "--to", shell.status("shop")["run"]).stdout
    )


def test_the_manuals_nightly_job_keeps_its_file_until_a_smaller_shop_is_accepted(shop, shell):
    run_script(shell, "nightly.sh")
    shop.change(pager="more")
    log = re.sub(r"\d\d:\d\d:\d\d", "03:00:05", run_script(shell, "nightly.sh", code=3).stderr)
    assert "".join(log.splitlines(keepends=True)[-6:]) in (ROOT / "docs/health.md").read_text()
    assert (shell.folder / "shop.csv").read_text().count("\n") == 1 + PRODUCTS
    assert "although it lacks 32 items" in shell.run("changes", "shop", "--to", 2).stderr
    shell.run("report", "shop")
    assert "<li>Items fell from 60 in run 1 to 28." in (shell.folder / "report.html").read_text()

    shell.run("accept", "shop")
    assert (shell.folder / "shop.csv").read_text().count("\n") == 1 + 28
    assert shell.run("changes", "shop").stdout.count("removed\t") == 32
    unchanged = run_script(shell, "nightly.sh")
    assert "Healthy: 28 items, against 28 in run 2" in unchanged.stderr
    assert warnings_of(unchanged) == ""
    assert (shell.folder / "shop.csv").read_text().count("\n") == 1 + 28


def test_a_held_back_run_on_a_cluster_shows_in_the_status_and_the_metrics(shop, cluster_shell):
    shell = cluster_shell
    exporter = shell.start("metrics", "--port", 0)
    shell.run("seed", "shop.py")
    assert "no workers are running" in shell.run("wait", "shop", "--wait-timeout", 0.2, code=124).stderr
    assert "has not finished" in shell.run("accept", "shop", code=1).stderr
    assert shell.status("shop")["health"] is None

    shell.start("worker", "--workers", 1)
    shell.run("wait", "shop")
    shell.run("seed", "shop.py", "-o", "shop.csv")
    shell.run("wait", "shop")
    good = (shell.folder / "shop.csv").read_bytes()
    shop.change(prices_moved=True)
    shell.run("seed", "shop.py")
    shell.run("wait", "shop", code=3)
    assert (shell.folder / "shop.csv").read_bytes() == good

    health = shell.status("shop")["health"]
    assert (health["healthy"], health["compared_with"]) == (False, {"run": 2, "items": 60})
    assert [warning["kind"] for warning in health["warnings"]] == ["field_fell"]
    port = eventually(lambda: re.search(r":(\d+)/metrics", exporter.stderr))[1]
    eventually(lambda: scrape(port).get(("crawlery_healthy", "shop")) == 0)
    values = scrape(port)
    assert values["crawlery_health_warnings", "shop", "field_fell"] == 1
    assert values["crawlery_baseline_items", "shop"] == 60
    shell.run("accept", "shop")
    eventually(lambda: scrape(port)["crawlery_healthy", "shop"] == 1)


def test_a_run_exits_with_3_when_no_page_succeeds_for_a_wrong_password(serve, shell):
    shell.write("members.py", members_spider(serve(MembersShop(5).routes).origin, password="wrong"))
    done = shell.run("run", "members.py", "--serial", "--rate", 0, "-o", "items.csv", code=3)
    assert "check the password" in warnings_of(done)
    assert "no page succeeded" in done.stderr
