"""A run is checked and judged by a worker, with no command watching it."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from crawler.store import tables
from crawler.store.store import Store
from tests.support.server import held, text
from tests.support.sites import titles, tree
from tests.support.waiting import eventually

# A worker that starts with this on its path dies as it is about to judge a run, if it is the first to do so.
DIES_WHILE_FINISHING = """
import os, signal, sys

def die_once(event, arguments):
    if event == "import" and arguments[0].endswith(".health.measuring") and not os.path.exists({mark!r}):
        open({mark!r}, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)

if any(word.endswith("celery_worker.py") for word in sys.orig_argv):
    sys.addaudithook(die_once)
"""


def stored_verdict(store_url):
    """The state and the verdict of the only run, read without any command that could judge it."""
    with Store.open(str(store_url), create=False) as store:
        [(state, health)] = store.database.rows(select(tables.runs.c.state, tables.runs.c.health))
    return health and (state, json.loads(health))


def test_with_only_workers_running_a_seeded_crawl_is_finished_and_judged(cluster_shell, serve, store_url):
    cluster_shell.environment["CRAWLERY_STORE_URL"] = store_url
    cluster_shell.run("seed", serve(tree(12)).url(), "--rate", 0, "--name", "shop")
    cluster_shell.start("worker", "--workers", 1)
    state, verdict = eventually(lambda: stored_verdict(store_url), "the verdict")
    assert (state, verdict["warnings"], verdict["figures"]["requests_by_parser"]) == (
        "complete",
        [],
        {"parse": 12},
    )


def test_another_worker_finishes_the_run_if_the_first_is_killed_at_it(cluster_shell, serve):
    shell, mark = cluster_shell, cluster_shell.folder / "died"
    shell.write("hook/sitecustomize.py", DIES_WHILE_FINISHING.format(mark=str(mark)))
    shell.run("seed", serve(tree(12)).url(), "--rate", 0, "--name", "shop")
    shell.environment["PYTHONPATH"] = str(shell.folder / "hook")
    workers = shell.start("worker", "--workers", 1)
    eventually(mark.exists, "the worker to begin finishing")
    state, verdict = eventually(
        lambda: stored_verdict(shell.folder / ".crawlery/results.sqlite"), "the verdict"
    )
    assert (state, verdict["warnings"]) == ("complete", [])
    assert "ended with code -9" in workers.stderr
    eventually(lambda: shell.status("shop")["state"] == "finished", "the status to say so")


def lose_two_pages(path):
    """This is what restoring a backup does."""
    with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
        lost = "SELECT id FROM crawlery_pages ORDER BY sequence DESC LIMIT 2"
        connection.execute(f"DELETE FROM crawlery_items WHERE page IN ({lost})")
        connection.execute(f"DELETE FROM crawlery_pages WHERE id IN ({lost})")


def delete_the_file(path):
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


@pytest.mark.parametrize(("lose", "count"), [(lose_two_pages, 2), (delete_the_file, 6)])
def test_a_run_whose_results_the_store_has_lost_fails_and_replaces_nothing(shell, serve, lose, count):
    gate, routes = threading.Event(), tree(6)
    site = serve(routes | {"/5": held(gate, routes["*"])})
    command = ("run", site.url(), "--rate", 0, "--workers", 1, "--name", "shop", "-o", "items.jsonl")
    shell.write("items.jsonl", "good")
    running = shell.start(*command)
    eventually(lambda: site.hits_of("/5") and len(shell.items("shop")) == 5, "five pages to be stored")
    lose(shell.folder / ".crawlery/results.sqlite")
    gate.set()
    running.finish(1)
    assert f"has lost the results of {count} of the 6 requests of run 1" in running.stderr
    assert (shell.folder / "items.jsonl").read_text() == "good"

    assert "run 2" in shell.run(*command).stderr
    assert titles(shell.read_items("items.jsonl")) == list(range(6))


def copy_store(source, target):
    with (
        closing(sqlite3.connect(source, timeout=30)) as old,
        closing(sqlite3.connect(target, timeout=30)) as new,
    ):
        old.backup(new)


def test_results_that_are_lost_after_a_run_was_finished_replace_nothing(shell, serve):
    site, store = serve(tree(8)), shell.folder / ".crawlery/results.sqlite"
    command = ("run", site.url(), "--rate", 0, "--serial", "--name", "shop", "-o", "items.jsonl")
    shell.run(*command, "--max-pages", 3)
    copy_store(store, shell.folder / "backup")
    shell.run(*command)
    copy_store(shell.folder / "backup", store)

    refused = shell.start("export", "shop", "-o", "items.jsonl")
    refused.finish(1)
    assert "has lost the results of 5 of the" in refused.stderr
    assert len(shell.read_items("items.jsonl")) == 8
    assert "has lost the results" in shell.run("export", "shop", "-o", "rest.jsonl").stderr
    assert len(shell.read_items("rest.jsonl")) == 3
    waiting = shell.start("wait", "shop")
    waiting.finish(1)
    assert "has lost the results" in waiting.stderr


def test_a_restore_that_undoes_a_retry_is_a_loss_and_the_run_takes_no_more_work(cluster_shell, serve):
    shell, routes = cluster_shell, tree(4)
    site, store = serve(routes | {"/3": text("broken", 500)}), shell.folder / "store.sqlite"
    shell.start("worker", "--workers", 1)
    shell.run("seed", site.url(), "--name", "shop", "--rate", 0, "--retries", 0, "--store", store)
    shell.run("wait", "shop")
    copy_store(store, shell.folder / "backup")
    site.routes["/3"] = routes["*"]
    shell.run("retry", "shop")
    shell.run("wait", "shop", "--max-failed", 0)
    copy_store(shell.folder / "backup", store)
    shell.run("seed", site.url("/2?again"), "--name", "shop", "--store", store)
    for command in [("wait", "shop"), ("resume", "shop")]:
        refused = shell.start(*command)
        refused.finish(1)
        assert "has lost the results of 1 of the" in refused.stderr
    assert "run 2" in shell.run("seed", site.url("/new"), "--name", "shop", "--store", store).stderr


def test_a_run_that_has_lost_results_removes_and_replaces_nothing_else(shell, serve):
    site = serve(tree(4))
    for _ in range(2):
        shell.run(
            "run", site.url(), "--rate", 0, "--serial", "--name", "shop", "--archive", "-o", "items.jsonl"
        )
    with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite")) as connection, connection:
        for table in ("items", "pages"):
            connection.execute(
                f"DELETE FROM crawlery_{table} WHERE run = (SELECT max(run) FROM crawlery_runs)"
            )
    assert "removed" not in shell.run("changes", "shop").stdout
    for command in [("reparse", "shop", "-o", "items.jsonl"), ("prune", "shop", "--keep", 1)]:
        refused = shell.start(*command)
        refused.finish(1)
        assert "run 2 has lost results" in refused.stderr
    shell.run("export", "shop", "--run", 1, "-o", "first.jsonl")
    assert len(shell.read_items("items.jsonl")) == len(shell.read_items("first.jsonl")) == 4
