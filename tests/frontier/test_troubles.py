"""Slow workers, hanging hosts, crashes and a clock that is set back, on a clock that the test moves."""

import re

from crawler.frontier.redis import runs, workers
from crawler.frontier.redis.feedback import Feedback
from crawler.frontier.redis.permissions import FRONTIER_CALLS
from crawler.frontier.redis.scripts import LUA
from crawler.frontier.redis.status import read_status
from crawler.runtime.settings import Settings
from crawler.service.queries.waits import waiting_for
from tests.frontier.test_recovery import HOME, claim, fetching, next_lease
from tests.support.frontiers import candidates, commit_of, open_run, received, seed


def start_all(redis, capacity):
    workers.beat(redis, "worker", capacity, [], {})
    leases = [received(redis, task) for task in workers.release(redis)[0]]
    assert [claim(lease) for lease in leases] == ["go"] * len(leases)
    return leases


def report_slow(redis, capacity, leases):
    redis.now += 1000
    workers.beat(redis, "worker", capacity, [(lease.task.token, 0, "host") for lease in leases], {})


def hosts(name, count):
    return [f"http://{name}{number}.test/" for number in range(count)]


def test_a_task_that_a_slow_worker_holds_stays_valid_and_is_sent_again_ever_more_rarely(redis):
    seed(redis, open_run(redis), [HOME])
    first, copies = next_lease(redis), []
    for second in range(200):
        redis.now += 1000
        workers.beat(redis, "worker", {"fetch": 1}, [], {"fetch": redis.now})
        copies += [(second, task.token) for task in workers.release(redis)[0]]
    assert copies == [(second, first.task.token) for second in (10, 21, 42, 83, 164)]
    assert claim(first) == "go"


def test_a_task_is_sent_again_at_once_while_a_worker_is_frozen(redis):
    seed(redis, open_run(redis), [HOME])
    workers.beat(redis, "frozen", {"fetch": 1}, [], {})
    redis.now += 4000
    first = next_lease(redis)
    assert next_lease(redis, within=2).task.token == first.task.token


def test_fetches_that_only_wait_make_room_for_others_up_to_the_size_of_the_pool(redis):
    capacity, running = {"fetch": 2, "stalled": 3}, []
    seed(redis, run := open_run(redis), hosts("slow", 9))
    runs.end_seeding(redis, run, "test")
    for expected in (2, 4, 5, 5):
        running += start_all(redis, capacity)
        assert len(running) == expected
        report_slow(redis, capacity, running)
    for _ in range(8):
        report_slow(redis, capacity, running)
    [wait] = waiting_for(read_status(redis, run.id), Settings.resolve())
    assert wait.startswith("hosts are slow to answer 5 requests")


def test_hosts_that_have_not_answered_leave_room_for_one_that_has(redis):
    run, lease = fetching(redis, rate=0)
    lease.commit(commit_of(HOME), candidates([HOME + "1"]), feedback=Feedback("ok"), release=False)
    [good] = start_all(redis, {"fetch": 7})
    seed(redis, run, hosts("new", 20))
    # The two workers have a capacity of 8 in all.
    hanging = start_all(redis, {"fetch": 7})
    assert len(hanging) == 6
    released = good.commit(commit_of(good.task.url), candidates([HOME + "2", HOME + "3"])).released
    assert [task.url for task in released] == [HOME + "2", HOME + "3"]
    assert len(hanging[0].commit(commit_of(hanging[0].task.url)).released) == 1


def test_only_the_culprit_of_a_crash_is_charged_and_it_fails_the_second_time(redis):
    seed(redis, open_run(redis, rate=0), [bad := "http://bad.test/", HOME])
    for _ in range(2):
        leases = {lease.task.url: lease for lease in start_all(redis, {"fetch": 2})}
        workers.report_crash(redis, "worker", {leases[bad].task.token: "culprit"})
        workers.remove_dead(redis, "worker", crashed=True)
    workers.beat(redis, "worker", {"fetch": 2}, [], {})
    verdicts = {task.url: (task.alone, claim(received(redis, task))) for task in workers.release(redis)[0]}
    assert verdicts == {bad: (False, "crashed"), HOME: (False, "go")}


def test_a_page_that_waits_behind_others_keeps_its_lease(redis):
    _, lease = fetching(redis)
    for _ in range(200):
        redis.now += 1000
        workers.beat(redis, "worker", {"fetch": 1}, [(lease.task.token, 0, "worker")], {})
    assert lease.commit(commit_of(HOME)).held


def test_a_clock_that_is_set_back_an_hour_neither_stalls_a_host_nor_breaks_its_rate(redis):
    _, lease = fetching(redis, rate=0.2)
    lease.commit(commit_of(HOME), candidates([HOME + "next"]))
    redis.now -= 3_600_000
    stepped_at = redis.now
    assert claim(next_lease(redis, within=6)) == "go"
    assert redis.now - stepped_at >= 5000


def test_the_total_of_items_does_not_fall_on_retry(redis):
    run, lease = fetching(redis)
    lease.commit(commit_of(HOME, "failed", items=3))
    runs.requeue_failed(redis, run, candidates([HOME]))
    status = read_status(redis, run.id)
    assert (status.queued, status.items, status.committed_items) == (1, 0, 3)


def test_the_check_of_permissions_covers_every_command_of_the_frontier():
    lua = " ".join(path.read_text() for path in LUA.rglob("*.lua"))
    python = " ".join(path.read_text() for path in LUA.parent.glob("*.py"))
    calls = re.findall(r"call\([^,]*", lua)
    used = {*re.findall(r"'([A-Z]+)'", " ".join(calls)), *re.findall(r'\(\s*"([A-Z]{3,})", ', python)}
    assert {"ZADD", "HKEYS"} <= used <= {call.split()[0] for call in FRONTIER_CALLS} | {"INFO"}
