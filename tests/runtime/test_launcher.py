"""Workers that are forked from one launcher, and the reaper that stays as their parent."""

import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from tests.support.commands import PROGRAMS, json_lines
from tests.support.gates import gated_tree
from tests.support.sites import titles
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture
def crawling(shell, serve):
    """Gives a crawl's command and its three workers. The crawl is half done, and must end whole."""
    gate = threading.Event()
    site = serve(gated_tree(40, 10, gate))
    command = shell.start("run", site.url(), "--workers", 3, "--rate", 0, "-o", "-")
    eventually(lambda: len(site.hits) > 11 and len(command.workers()) == 3, "the crawl to be under way")
    yield command, command.workers()
    gate.set()
    assert titles(json_lines(command.finish().stdout)) == list(range(40))
    assert shell.processes() == []


def test_the_supervisor_learns_how_a_forked_worker_has_ended(crawling):
    command, (first, *others) = crawling
    assert {worker.ppid() for worker in others} == {first.ppid()} != {command.process.pid}
    first.send_signal(signal.SIGUSR2)
    eventually(lambda: f"ended with code -{signal.SIGUSR2:d}" in command.stderr)
    eventually(lambda: len(command.workers()) == 3, "its replacement")
    assert set(others) < set(command.workers())


def test_workers_whose_reaper_is_killed_are_replaced(crawling):
    command, workers = crawling
    workers[0].parent().kill()
    eventually(lambda: len(set(command.workers()) - set(workers)) == 3, "new workers")


def test_the_reaper_outlasts_the_signal_with_which_a_service_is_stopped(crawling):
    command, (first, *_) = crawling
    first.parent().terminate()
    first.send_signal(signal.SIGUSR2)
    eventually(lambda: f"ended with code -{signal.SIGUSR2:d}" in command.stderr)
    assert command.stderr.count("ended with code") == 1


def test_no_worker_holds_the_page_table_of_another(crawling):
    _, workers = crawling
    tables = [own_tables(worker) for worker in workers]
    assert [len(own) for own in tables] == [1, 1, 1]
    assert len(set.union(*tables)) == 3


def own_tables(worker):
    files = Path(f"/proc/{worker.pid}/fd").iterdir()
    return {file.stat().st_ino for file in files if "crawlery-pages" in os.path.realpath(file)}


def test_a_launcher_that_is_still_importing_ends_with_a_command_that_starts_no_worker(shell, tmp_path):
    (tmp_path / "gevent.py").write_text("import time; time.sleep(60)")
    shell.environment["PYTHONPATH"] = str(tmp_path)
    shell.start("run", "--rate", "fast").finish(code=2)
    assert shell.processes() == []


def test_workers_are_replaced_although_the_command_was_told_to_ignore_its_children(shell):
    ignoring = "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    ignoring += "os.execv(sys.argv[1], sys.argv[1:])"
    command = shell.start(
        "-c", ignoring, PROGRAMS / "crawlery", "worker", "--workers", 2, program=sys.executable
    )
    first, _ = eventually(lambda: len(workers := command.workers()) == 2 and workers, "two workers")
    first.kill()
    eventually(lambda: "ended with code -9" in command.stderr, "its end to be noticed")
