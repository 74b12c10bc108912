"""`crawler.connect()`, in this process."""

import csv
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import crawler
from crawler.cli.group import app
from crawler.service.observer import Observer
from tests.support.server import html, links
from tests.support.sites import titles, tree

pytestmark = pytest.mark.usefixtures("in_empty_folder")

QUICK = {"name": "shop", "rate": 0, "serial": True, "retries": 0}
# These take over the terminal, or run until Ctrl-C.
ONLY_IN_A_TERMINAL = {"demo", "shell", "worker", "flower", "mcp", "metrics", "serve"}


def test_the_client_has_a_method_for_each_command():
    assert {name for name in app.commands if not hasattr(crawler.Client, name)} == ONLY_IN_A_TERMINAL


def test_two_runs_are_made_read_compared_and_removed(serve, tmp_path, capfd):
    site = serve({"/": html("home", links("/a", "/gone")), "/a": html("old")})
    with crawler.connect() as client:
        assert client.status() == [] and list(tmp_path.iterdir()) == []
        summary = client.run(site.url(), archive=True, output="first.jsonl", **QUICK)
        assert (summary.status.state, summary.status.items, summary.status.health.is_healthy) == (
            "finished",
            2,
            True,
        )
        assert [(one.url, one.reason) for one in client.failed("shop")] == [(site.url("/gone"), "http_404")]
        assert [record.url for record in client.why("shop", site.url("/a"))[0].path] == [site.url()]

        site.routes["/a"] = html("new")
        client.run(site.url(), archive=True, **QUICK)
        changes = client.changes("shop")
        assert [(one.old["title"], one.new["title"]) for one in changes] == [("old", "new")]
        assert (changes.from_run, changes.to_run, changes.totals) == (1, 2, {"changed": 1})
        assert [item["title"] for item in client.items("shop", run=1)] == ["home", "old"]
        assert client.export("shop", tmp_path / "shop.csv")[0].count == 2
        assert [
            row["title"]
            for row in csv.DictReader((tmp_path / "shop.csv").read_text("utf-8-sig").splitlines())
        ] == ["home", "new"]

        assert client.reparse("shop", workers=1).summary.status.run == 3
        assert client.prune("shop", keep=1) == (2, 1)
        assert [(run.run, run.complete, run.items) for run in client.runs("shop")] == [(3, True, 2)]
        client.delete("shop")
        assert client.status() == []
    assert capfd.readouterr() == ("", "")


def test_a_seeded_crawl_is_steered_and_waited_for(serve, cluster_shell, redis_server):
    site = serve(tree(8))
    with crawler.connect(redis=redis_server.url) as client:
        assert client.seed(site.url(), name="shop", max_pages=3).added == 1
        with pytest.raises(crawler.StillRunning, match="no workers"):
            client.wait("shop", wait_timeout=0)
        assert client.stop("shop").status.state == "stopped"
        assert client.resume("shop", rate=0).state == "running"
        cluster_shell.start("worker", "--workers", 1)
        with pytest.raises(crawler.CheckFailed, match="3 items is fewer"):
            client.wait("shop", min_items=8)
        client.tune("shop", max_pages=100)
        assert client.wait("shop", min_items=8).status.items == 8
        assert titles(client.items("shop")) == list(range(8))


def test_errors_have_types(serve):
    with crawler.connect() as client:
        with pytest.raises(crawler.NotFound):
            client.status("shop")
        client.seed(serve().url(), name="shop")
        with pytest.raises(crawler.NotFound, match='did you mean "shop"'):
            client.items("shpo")
        with pytest.raises(crawler.Conflict):
            client.accept("shop")
        with pytest.raises(crawler.UsageError):
            client.prune("shop", keep=0)
    with pytest.raises(crawler.CrawleryError, match="closed"):
        client.status("shop")
    with crawler.connect(redis="unix:///no/such/socket") as client, pytest.raises(crawler.Unavailable):
        client.status()


def test_threads_share_one_client_and_it_opens_no_more_files_with_time(serve):
    site = serve()
    with crawler.connect() as client, ThreadPoolExecutor(4) as threads:

        def use(number):
            name = f"crawl-{number}"
            client.seed(site.url(), name=name)
            seen = client.status(name).name, len(client.runs(name))
            client.delete(name)
            return seen

        assert list(threads.map(use, range(8))) == [(f"crawl-{number}", 1) for number in range(8)]
        open_before = psutil.Process().num_fds()
        for number in range(20):
            use(number)
        assert psutil.Process().num_fds() <= open_before


def test_many_threads_run_crawls_through_one_client_at_once(serve):
    together = threading.Barrier(5, timeout=60)
    site = serve({"/": lambda _: (together.wait(), html("home"))[1]})
    options = {"serial": True, "rate": 0, "retries": 0, "host_concurrency": 5}
    with crawler.connect() as client, ThreadPoolExecutor(5) as threads:
        # A host begins with one connection, and earns the others.
        client.run(serve(tree(8)).url(), name="first", **options)
        summaries = threads.map(
            lambda number: client.run(site.url(), name=f"crawl-{number}", **options), range(5)
        )
        assert [summary.status.items for summary in summaries] == [1] * 5


def test_a_page_is_parsed_and_learned_from_without_a_cluster(tmp_path):
    (tmp_path / "mug.html").write_text("<title>Mugs</title><h1>Blue mug</h1><p>Other</p>")
    with crawler.connect() as client:
        assert client.select("mug.html", "h1") == ["Blue mug"]
        assert client.learn("mug.html", {"name": "Blue mug"}, output="mug.toml").items == [
            {"name": "Blue mug"}
        ]
        assert client.check("mug.toml").is_supported
        assert client.parse("mug.html", "mug.toml").items == [{"name": "Blue mug"}]
    assert not (tmp_path / ".crawlery").exists()


def test_ctrl_c_stops_a_run_and_then_reaches_the_caller(serve, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Observer, "on_seeded", interrupt)
    with crawler.connect() as client:
        with pytest.raises(KeyboardInterrupt):
            client.run(serve(tree(8)).url(), **QUICK)
        assert client.status("shop").state == "stopped"
