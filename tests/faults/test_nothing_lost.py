"""Faults on real processes. Several share a crawl, since each crawl must wait out a lease at its end."""

import pytest

from tests.support import faults
from tests.support.victim import Victim
from tests.support.waiting import eventually


@pytest.fixture
def crawl(shell, site, scheduler):
    crawl = Victim(shell, site, scheduler)
    crawl.start()
    return crawl


def suffer_all(crawl, *kinds):
    for fault in crawl.chance.sample(kinds, len(kinds)):
        crawl.suffer(fault)


def test_killed_or_frozen_processes_and_dropped_or_doubled_messages_lose_and_double_nothing(crawl):
    kills = (faults.kill_worker, faults.kill_after_commit, faults.kill_redis, faults.kill_redis_monitor)
    suffer_all(crawl, *kills, faults.drop_messages, faults.double_messages)
    # Last, so that the leases which the others left expire during its wait.
    crawl.suffer(faults.freeze_worker)
    assert crawl.finish().misses() == []
    assert crawl.shell.processes() == []


def test_a_full_redis_and_a_locked_or_full_store_only_hold_the_crawl(crawl):
    suffer_all(crawl, faults.fill_redis, faults.lock_store, faults.fill_store_disk)
    reckoning = crawl.finish()
    assert reckoning.misses() == []
    assert reckoning.fetched_twice == 0
    assert "Traceback" not in crawl.run.stderr


def test_a_redis_that_refuses_a_parser_that_crashes_and_a_lack_of_files_lose_nothing(shell, site):
    crawl = Victim(shell, site, "queued")
    crawl.start()
    refusals = (faults.lose_replicas, faults.refuse_clients, faults.run_out_of_files)
    suffer_all(crawl, *refusals, faults.segfault_in_parser, faults.exit_in_parser)
    assert crawl.finish().misses() == []
    assert "Traceback" not in crawl.run.stderr, crawl.run.stderr


def test_pages_whose_commits_redis_forgot_are_fetched_again_and_stored_once(crawl):
    suffer_all(crawl, faults.lose_last_writes, faults.cut_power)
    reckoning = crawl.finish()
    assert reckoning.misses() == []
    assert reckoning.fetched_twice >= 10


def test_a_killed_run_leaves_nothing_behind_and_the_same_command_carries_on(shell, site, scheduler, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    shell.environment["TMPDIR"] = str(scratch)
    crawl = Victim(shell, site, scheduler)
    crawl.start()
    crawl.await_pages(40)
    crawl.run.process.kill()
    eventually(lambda: not shell.processes(), "the workers, Redis and its monitor to end by themselves")
    assert not (shell.folder / "items.jsonl").exists()

    crawl.start()
    assert "Resuming" in crawl.run.stderr
    # This time the command comes again at once, while the old workers are still leaving.
    crawl.suffer(faults.kill_run)
    reckoning = crawl.finish()
    assert reckoning.misses() == []
    assert len(site.hits_of("/0")) == 1
    assert shell.processes() == []
    assert [*scratch.iterdir(), *shell.folder.rglob("*.partial")] == []
