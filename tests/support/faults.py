"""Things that go wrong, each done for real to a running `Victim`. The fault tests and the soak share them."""

import os
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import kombu
import psutil

from crawler.frontier.redis.waits import WaitReason, run_waits
from tests.support.redis_server import cut_log, log_size
from tests.support.waiting import eventually

QUEUE = "crawlery.fetch"


def kill_worker(crawl):
    with crawl.site.catching() as page:
        crawl.holder_of(page).kill()
    crawl.await_refetch(page)


def freeze_worker(crawl):
    """Stop a worker until another has done its page, then let it wake and offer its own result."""
    with crawl.site.catching() as page:
        worker = crawl.holder_of(page)
        worker.suspend()
    try:
        crawl.await_refetch(page)
        assert worker.is_running(), "its lease did not expire before its supervisor gave up on it"
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def kill_after_commit(crawl):
    """The spider pulls this trigger, at a commit that has released requests which are yet to be sent."""
    trigger = crawl.shell.folder / "die-after-commit"
    trigger.touch()
    eventually(lambda: not trigger.exists(), "a commit that releases requests")


def kill_run(crawl):
    crawl.run.process.kill()
    crawl.run.process.wait()
    crawl.start()


def kill_redis(crawl):
    crawl.redis_process().kill()


def kill_redis_monitor(crawl):
    """With Redis too, which then only a new monitor can bring back."""
    server = crawl.redis_process()
    crawl.redis_monitor().kill()
    server.kill()


def lose_last_writes(crawl):
    """Redis comes back from an earlier point in its log, which the workers and the store are past."""
    server, monitor = crawl.redis_process(), crawl.redis_monitor()
    mark = log_size(crawl.state)
    crawl.await_pages(crawl.chance.randint(10, 40))
    monitor.suspend()
    try:
        _kill_and_wait(server)
        cut_log(crawl.state, mark)
    finally:
        monitor.resume()


def cut_power(crawl):
    """Every process ends at one instant, and the end of Redis's log never reaches the disk."""
    mark = log_size(crawl.state)
    crawl.await_pages(crawl.chance.randint(10, 40))
    for sign in (signal.SIGSTOP, signal.SIGKILL):
        for process in crawl.shell.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(sign)
    crawl.run.process.wait()
    eventually(lambda: not crawl.shell.processes(), "every process to end")
    cut_log(crawl.state, mark)
    crawl.start()


def drop_messages(crawl):
    for _ in range(crawl.chance.randint(1, 3)):
        with _queue_of(crawl) as (take, _):
            eventually(take, "a message in the broker", every=0)


def double_messages(crawl):
    for _ in range(crawl.chance.randint(5, 15)):
        with _queue_of(crawl) as (take, put):
            message = eventually(take, "a message in the broker", every=0)
            put(message)
            put(message)


def fill_redis(crawl):
    crawl.redis.command("CONFIG", "SET", "maxmemory", 1)
    try:
        eventually(lambda: not crawl.status().in_flight, "the pages in flight to commit")
        assert WaitReason.REDIS_FULL in [wait.reason for wait in run_waits(crawl.status())]
        time.sleep(crawl.chance.uniform(0.5, 1.5))
    finally:
        crawl.redis.command("CONFIG", "SET", "maxmemory", 0)


def lose_replicas(crawl):
    crawl.redis.command("CONFIG", "SET", "min-replicas-to-write", 1)
    try:
        assert [wait.reason for wait in run_waits(crawl.status())] == [WaitReason.REDIS_READ_ONLY]
        time.sleep(2)
    finally:
        crawl.redis.command("CONFIG", "SET", "min-replicas-to-write", 0)


def refuse_clients(crawl):
    """Every other client is cut off, and cannot come back for a while."""
    crawl.redis.command("CONFIG", "SET", "maxclients", 1)
    try:
        crawl.redis.command("CLIENT", "KILL", "TYPE", "normal")
        time.sleep(2)
    finally:
        crawl.redis.command("CONFIG", "SET", "maxclients", 10_000)


def segfault_in_parser(crawl):
    _pull_trigger(crawl, "segfault")


def exit_in_parser(crawl):
    _pull_trigger(crawl, "exit")


def _pull_trigger(crawl, name):
    """The spider does this once, in the first parser that finds the file."""
    trigger = crawl.shell.folder / name
    trigger.touch()
    eventually(lambda: not trigger.exists(), "a parser to crash")


def run_out_of_files(crawl):
    """The workers can open no more files, and the site makes them need new connections."""
    limits = {worker: worker.rlimit(psutil.RLIMIT_NOFILE) for worker in crawl.run.workers()}
    try:
        for worker, (_, hard) in limits.items():
            worker.rlimit(psutil.RLIMIT_NOFILE, (3, hard))
        crawl.site.drop_connections()
        time.sleep(2)
    finally:
        for worker, limit in limits.items():
            with suppress(psutil.NoSuchProcess):
                worker.rlimit(psutil.RLIMIT_NOFILE, limit)


def lock_store(crawl):
    with closing(sqlite3.connect(crawl.state / "results.sqlite", timeout=60, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        crawl.await_store_problem("locked")


def fill_store_disk(crawl):
    """A limit on the size of files makes writes fail as a full disk does, and needs no root."""
    writers = [psutil.Process(crawl.run.process.pid), *crawl.run.workers()]
    # Their messages go to a file too.
    room = len(crawl.run.stderr) + 8192
    try:
        _limit_files(writers, room)
        crawl.await_store_problem("disk")
    finally:
        _limit_files([*writers, *crawl.run.workers()], psutil.RLIM_INFINITY)


def kill_export(crawl):
    folder = crawl.shell.folder / "exports"
    folder.mkdir(exist_ok=True)
    target = folder / "items.csv.gz"

    def killed_in_time():
        target.write_text("the earlier export")
        return kill_while_writing(crawl.shell.start("export", crawl.name, "-o", target), folder)

    eventually(killed_in_time, "an export to be caught writing", seconds=120)
    assert target.read_text() == "the earlier export"
    assert list(folder.iterdir()) == [target]


def kill_while_writing(started, folder):
    """Kill a command while it has a nameless file open in `folder`. False if it ended before that."""

    def is_writing():
        with suppress(OSError):
            for link in Path(f"/proc/{started.process.pid}/fd").iterdir():
                if os.readlink(link).startswith(f"{folder}/#"):
                    file = link.stat()
                    return file.st_size > 0 and file.st_nlink == 0
        return False

    while started.process.poll() is None:
        if is_writing():
            started.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, started.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if is_writing():
                started.process.kill()
                return started.process.wait() == -signal.SIGKILL
            started.process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    return False


@contextmanager
def _queue_of(crawl):
    """Gives a function that may take a message from the broker, and one that puts a message there."""
    if not (url := crawl.shell.environment.get("CRAWLERY_BROKER_URL")):
        command = crawl.redis.command
        yield lambda: command("BRPOP", QUEUE, 1), lambda popped: command("RPUSH", *popped)
        return
    with kombu.Connection(url) as connection:
        channel, taken = connection.channel(), []
        channel.basic_qos(0, 1, False)
        channel.basic_consume(QUEUE, callback=taken.append)

        def take():
            with suppress(TimeoutError):
                connection.drain_events(timeout=1)
                channel.basic_ack(taken[0].delivery_tag)
                return taken[0]

        yield take, lambda message: channel.basic_publish(message, routing_key=QUEUE)


def _kill_and_wait(process):
    process.kill()
    # Its parent may be stopped, and so unable to reap it.
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: process.status() == psutil.STATUS_ZOMBIE, "a process to end", every=0.005)


def _limit_files(processes, size):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


ALL = (
    kill_worker,
    freeze_worker,
    kill_after_commit,
    kill_run,
    kill_redis,
    kill_redis_monitor,
    lose_last_writes,
    cut_power,
    drop_messages,
    double_messages,
    fill_redis,
    lose_replicas,
    refuse_clients,
    segfault_in_parser,
    exit_in_parser,
    run_out_of_files,
    lock_store,
    fill_store_disk,
    kill_export,
)
