"""A cluster's commands: seed, worker, status, wait, stop, resume, retry, why and delete."""

import json
import signal
import threading

import pytest

from crawler.cli.commands.why import explanation_lines
from crawler.service.queries.why import why
from tests.support.commands import json_lines
from tests.support.server import Reply, held, html, links, redirect, text
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

VERSIONED = """
    def parse(page):
        yield from map(page.follow, page.links())
        yield {"title": page.text("title"), "version": %d}
"""


@pytest.mark.parametrize("scheduler", ["queued", "simple"])
def test_stop_binds_a_later_worker_and_resume_completes_the_items(idle_fleet, site, scheduler):
    fleet, shell, server = idle_fleet, idle_fleet.shell, site(tree(60, fan=59))
    first = fleet.start_workers(1)
    fleet.seed(server.url(), name="shop", rate=4, scheduler=scheduler)
    eventually(lambda: fleet.status("shop").done >= 2)
    shell.run("stop", "shop")
    first.process.send_signal(signal.SIGTERM)
    first.finish()
    fetched = len(server.hits)
    assert fleet.status("shop").queued > 0 == fleet.status("shop").active

    fleet.start_workers(1)
    # By the time it has done another crawl, the new worker has read all that the broker held.
    fleet.crawl(site(tree(10)).url())
    assert len(server.hits) == fetched and fleet.status("shop").state == "stopped"

    shell.run("resume", "shop", "--rate", 0)
    assert titles(fleet.finish("shop").items) == list(range(60))
    assert len(page_hits(server)) == 60


def test_a_crawl_is_seeded_awaited_reopened_exported_and_deleted(fleet, site):
    shell, server = fleet.shell, site(tree(8) | {"/late": html("8")})
    assert shell.run("seed", server.url(), "--name", "shop", "--rate", 0).stdout == "shop\n"
    assert "Finished shop" in shell.run("wait", "shop", "--min-items", 8).stderr

    more = f"{server.url()}\n{server.url('/late')}\n"
    added = shell.run("seed", "--seeds", "-", "--name", "shop", stdin=more)
    assert "Added 1 seed to shop, run 1 (1 seen before" in added.stderr
    shell.run("wait", "shop", "--min-items", 10, code=3)
    counts = {"discovered": 9, "queued": 0, "active": 0, "done": 9, "failed": 0, "skipped": 0, "items": 9}
    assert shell.status("shop").items() >= (counts | {"state": "finished"}).items()
    rows = [line.split() for line in shell.run("status").stdout.splitlines()]
    assert ["shop", "finished", "1", *map(str, counts.values())] in rows
    assert titles(shell.items("shop")) == list(range(9)) and len(page_hits(server)) == 9
    assert 'did you mean "shop"?' in shell.run("wait", "shpo", code=1).stderr

    run = fleet.cluster.find("shop")
    shell.run("delete", "shop")
    assert fleet.cluster.redis.client.keys(f"*{run.id}*") == []
    assert '"shop"' in shell.run("export", "shop", code=1).stderr


def test_seeding_a_stopped_crawl_leaves_it_stopped(idle_fleet, site):
    shell, server = idle_fleet.shell, site(tree(2))
    assert "No workers are running" in shell.run("seed", server.url(), "--name", "shop").stderr
    watch, waiting = shell.start("status", "shop", "--watch"), shell.start("wait", "shop")
    eventually(lambda: "Waiting: no workers are running" in watch.stdout)
    eventually(lambda: "1 queued" in waiting.stderr and "waiting: no workers" in waiting.stderr)
    idle_fleet.stop_all()
    assert "Stopped shop" in waiting.finish(130).stderr

    assert "The crawl is stopped" in shell.run("seed", server.url("/1"), "--name", "shop").stderr
    eventually(lambda: "stopped after" in watch.stdout and "2 queued" in watch.stdout)
    other = shell.write("other.py", VERSIONED % 1)
    assert "add --new-run" in shell.run("seed", other, server.url(), "--name", "shop", code=1).stderr


def test_deleting_a_running_crawl_ends_its_fetching_and_leaves_no_keys(fleet, site):
    answer, routes = threading.Event(), tree(30, fan=29)
    server = site(routes | {"/1": held(answer, routes["*"])})
    run = fleet.cluster.find(fleet.seed(server.url(), host_concurrency=1))
    eventually(lambda: server.hits_of("/1"))
    fleet.shell.run("delete", run.name)
    answer.set()
    fleet.crawl(server.url("/robots.txt"), host_concurrency=1)
    assert [hit.target for hit in page_hits(server)] == ["/", "/1"]
    assert fleet.cluster.redis.client.keys(f"*{run.id}*") == []


def test_a_missing_spider_makes_the_work_wait_until_the_workers_have_it(fleet, site, tmp_path):
    server, elsewhere = site(tree(4)), tmp_path / "travelling.py"
    fleet.shell.write(elsewhere, VERSIONED % 1)
    name = fleet.seed(elsewhere, server.url())
    assert "travelling.py" in fleet.waits_for(name, "cannot load the spider")
    assert page_hits(server) == []

    fleet.shell.write("travelling.py", VERSIONED % 1)
    outcome = fleet.finish(name)
    assert titles(outcome.items) == list(range(4)) and outcome.status.retries == 0


def test_an_edited_spider_waits_for_resume_which_adopts_it(idle_fleet, site):
    fleet, shell, server = idle_fleet, idle_fleet.shell, site(tree(6))
    name = fleet.seed(shell.write("edited.py", VERSIONED % 1), server.url(), max_pages=2)
    shell.write("edited.py", VERSIONED % 2)
    fleet.start_workers(1)
    assert "edited.py" in fleet.waits_for(name, "cannot load the spider")
    shell.run("resume", name)
    assert [item["version"] for item in fleet.finish(name).items] == [2, 2]

    shell.write("edited.py", VERSIONED % 3)
    shell.run("run", "edited.py", server.url(), "--name", name, "--workers", 0, "--rate", 0)
    assert [item["version"] for item in fleet.finish(name).items] == [2, 2, 3, 3, 3, 3]


def test_failed_lists_broken_links_and_retry_queues_the_chosen_ones_again(fleet, site):
    shell, other = fleet.shell, site({})
    server = site(
        {"/": html("home", links("/gone", "/busy", other.url("/lost"))), "/busy": Reply(status=503)}
    )
    name = fleet.seed(server.url(), other.url("/"), retries=0)
    fleet.finish(name)
    listed = json_lines(shell.run("failed", name, "--json").stdout)
    assert {(line["url"], line["reason"], line["status"], line["referrer"]) for line in listed} == {
        (server.url("/gone"), "http_404", 404, server.url()),
        (server.url("/busy"), "http_503", 503, server.url()),
        (other.url("/lost"), "http_404", 404, server.url()),
        (other.url("/"), "http_404", 404, None),
    }

    server.routes |= {"/gone": html("back", links("/new")), "/busy": html("calm"), "/new": html("new")}
    assert "Its failures: 3 http_404, 1 http_503" in shell.run("retry", name, "--reason", "404").stderr
    retried = shell.run("retry", name, "--reason", "http_404", "--host", server.address)
    assert "Queued 1 failed request again" in retried.stderr
    assert [item["title"] for item in fleet.finish(name).items] == ["home", "back", "new"]
    assert "Queued 3 failed requests again" in shell.run("retry", name).stderr
    assert fleet.finish(name).status.reasons["failed"] == {"http_404": 2}
    lines = shell.run("failed", name).stdout.splitlines()
    assert sorted(line.split("\t")[0] for line in lines) == [other.url("/"), other.url("/lost")]


def test_why_gives_a_urls_fate_and_the_pages_that_led_to_it(fleet, site):
    stranger, paused = site({}), site({"/robots.txt": text("User-agent: *\nCrawl-delay: 3600")})
    server = site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": html("home", links("/old", "/private/a", stranger.url(), "/ad", paused.url("/later"))),
            "/old": redirect("/list"),
            "/list": html("list", links("/gone", "/leaf")),
            "/leaf": html("leaf", links("/deep")),
        }
    )
    name = fleet.seed(server.url(), paused.url(), max_depth=2, exclude="/ad")
    eventually(lambda: (fleet.status(name).done, fleet.status(name).failed) == (4, 1))
    fleet.stop_all()

    assert fleet.shell.run("why", name, server.url("/gone#top")).stdout.splitlines() == [
        f"{server.url('/gone')}: failed (http_404), status 404",
        f"  found on {server.url('/list')}",
        f"  redirected from {server.url('/old')}",
        f"  found on {server.url()}, a seed",
    ]
    found = f"found on {server.url()}, a seed"
    for url, *phrases in [
        (server.url(), "done, status 200", "it is a seed"),
        (paused.url("/later"), ": queued", found),
        (server.url("/private/a"), 'forbidden by the rule "Disallow: /private"', found),
        (stranger.url(), "out of scope", found),
        (server.url("/ad"), "matches --exclude", found),
        (server.url("/deep"), "too deep", f"found on {server.url('/leaf')}", found),
        (server.url("/private/b"), "never seen", "robots.txt would forbid it"),
    ]:
        said = "\n".join(line for one in why(fleet.cluster, name, url) for line in explanation_lines(one))
        assert all(phrase in said for phrase in phrases), said

    shown = fleet.shell.run("status", name).stdout
    assert "Failed: 1 http_404" in shown and "Crawl-delay 3600 s" in shown
    assert json.loads(fleet.shell.run("status", name, "--json").stdout)["not_followed"] == {
        "excluded": 1,
        "out_of_scope": 1,
        "too_deep": 1,
    }


def test_status_says_when_no_worker_can_reach_the_result_store(idle_fleet, site, tmp_path):
    fleet, shell, server = idle_fleet, idle_fleet.shell, site(tree(4))
    shell.run("seed", server.url(), "--name", "far", "--rate", 0, "--state", tmp_path / "here")
    # As on another machine, the path that the crawl names leads nowhere.
    moved = (tmp_path / "here").rename(tmp_path / "moved")
    fleet.start_workers(1)
    assert fleet.waits_for("far", "result store").startswith("the result store is 4 behind")
    assert not (tmp_path / "here").exists()

    assert "4 items" in shell.run("wait", "far", "--state", moved).stderr
    assert titles(json_lines(shell.run("export", "far", "--state", moved).stdout)) == list(range(4))


def test_tuning_a_host_that_the_crawl_has_not_met_says_so(fleet, site):
    server = site(tree(1))
    name = fleet.seed(server.url())
    assert "warning" not in fleet.shell.run("tune", name, "--host", server.address, "--rate=1").stderr
    assert "no request for typo.test" in fleet.shell.run("tune", name, "--host=typo.test", "--pause").stderr


def test_suggested_commands_lead_to_the_same_state_folder(shell, serve):
    state = ["--state", str(shell.folder / "elsewhere")]
    flag = " ".join(state)
    assert f"`crawlery worker {flag}`" in shell.run("seed", serve({}).url(), "--name", "shop", *state).stderr
    (wait,) = json.loads(shell.run("status", "shop", "--json", *state).stdout)["waiting_for"]
    assert f"`crawlery worker {flag}`" in wait
    assert f"`crawlery resume shop {flag}`" in shell.run("stop", "shop", *state).stderr
