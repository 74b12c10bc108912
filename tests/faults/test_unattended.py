"""Crawls that end by themselves, whatever their pages and hosts do."""

import gzip
import os
import threading
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.sites import slow_hosts
from tests.support import faults
from tests.support.commands import json_lines
from tests.support.server import HANG, NOT_FOUND, Server, held, html, links
from tests.support.victim import EXTRA_FLAGS
from tests.support.waiting import eventually

POISONED = """
    import asyncio
    import ctypes
    import os
    import signal
    import time

    def parse(page):
        title = page.text("title")
        if title == "hangs":
            time.sleep(3600)
        if title == "hangs-in-c":
            # PyDLL keeps Python's lock, so that no other thread runs.
            ctypes.PyDLL(None).sleep(3600)
        while title == "spins":
            pass
        if title == "segfaults":
            ctypes.string_at(0)
        if title == "exits":
            os._exit(0)
        if title == "cancels":
            raise asyncio.CancelledError
        if title == "kills":
            os.kill(os.getpid(), signal.SIGKILL)
        if title == "bloats":
            ballast = b"x" * 300_000_000
            time.sleep(3600)
        yield {"title": title}
        for link in page.links():
            yield page.follow(link, parse)
"""


def endings(shell, name):
    return {r["url"].rpartition("/")[2]: (r["outcome"], r["reason"]) for r in shell.records(name)}


def crawl(shell, *arguments):
    return shell.crawl(*arguments, "--name", "crawl", *EXTRA_FLAGS)


def test_only_the_pages_that_hang_crash_or_bloat_a_worker_are_charged(shell, serve):
    poisons = ["hangs", "spins", "segfaults", "exits", "cancels"]
    neighbours, done = [f"neighbour-{n}" for n in range(3)], threading.Event()
    # Each page has a host of its own, so that none waits for another's connection.
    sites = {
        name: serve({"*": html(name) if name in poisons else held(done, html(name))}, address=f"127.0.1.{n}")
        for n, name in enumerate(neighbours + poisons, 1)
    }
    urls = [site.url(f"/{name}") for name, site in sites.items()]
    flags = ("--name", "crawl", "--workers", 1, "--parse-timeout", 1, "--timeout", 100, "--ignore-robots")
    run = shell.start("run", shell.write("spider.py", POISONED), *urls, *flags, *EXTRA_FLAGS)
    eventually(lambda: run.stderr.count("being replaced") == 8, "four pages to crash twice", seconds=120)
    done.set()
    run.finish(3)

    expected = dict.fromkeys(poisons, ("failed", "crashed")) | dict.fromkeys(neighbours, ("done", None))
    assert endings(shell, "crawl") == expected | {"cancels": ("failed", "parser_error")}
    assert run.stderr.count("being replaced") == 8
    # They were in flight at more crashes than a page that is charged may have.
    assert all(len(sites[name].hits) > 3 for name in neighbours)


def test_pages_that_kill_or_bloat_a_worker_fail_once_they_have_done_so_alone(shell, serve):
    site = serve(
        {"/": html("home", links("/kills", "/bloats", "/fine")), "*": lambda hit: html(hit.target[1:])}
    )
    crawl(shell, shell.write("spider.py", POISONED), site.url(), "--max-memory-mb", 300)
    crashed, done = ("failed", "crashed"), ("done", None)
    assert endings(shell, "crawl") == {"": done, "fine": done, "kills": crashed, "bloats": crashed}


@pytest.mark.parametrize(
    "work", ["with LOCK: time.sleep(0.2)", "ctypes.CDLL(None).usleep(200_000)"], ids=["queueing", "blocking"]
)
def test_time_spent_behind_other_pages_counts_against_neither_parser_nor_site(shell, serve, work):
    spider = f"""
        import ctypes, threading, time
        LOCK = threading.Lock()

        def parse(page):
            {work}
            yield {{"url": page.url}}
    """
    sites = [serve({"*": replace(html(""), delay=n / 50)}, address=f"127.0.1.{n}") for n in range(1, 31)]
    flags = ("--parse-timeout", 2, "--timeout", 3, "--retries", 0, "--ignore-robots")
    assert len(crawl(shell, shell.write("spider.py", spider), *(site.url() for site in sites), *flags)) == 30
    assert [len(site.hits) for site in sites] == [1] * 30


def test_more_hanging_hosts_than_a_worker_has_capacity_do_not_hold_up_the_good_ones(cluster_shell):
    with slow_hosts(500, pages=1, latency=0, stalled_in_ten=6, stalled="all") as (urls, _):
        seeds = cluster_shell.write("seeds.txt", "\n".join(urls))
        cluster_shell.start("run", "--seeds", seeds, "--name", "crawl", "--workers", 1, "--timeout", 3600)
        eventually(
            lambda: '"done": 200' in cluster_shell.run("status", "--json").stdout, "the good hosts", every=1
        )


def test_a_page_that_hangs_in_c_fails_by_name(shell, serve):
    site = serve({"/": html("home", links("/fine", "/c")), "/fine": html("fine"), "/c": html("hangs-in-c")})
    items = crawl(shell, shell.write("spider.py", POISONED), site.url(), "--workers", 2)
    assert endings(shell, "crawl") == {"": ("done", None), "fine": ("done", None), "c": ("failed", "crashed")}
    assert len(items) == 2
    assert shell.processes() == []


def test_a_worker_that_hangs_in_c_does_not_outlive_its_killed_run(shell, serve):
    site = serve({"/": html("hangs-in-c")})
    spider = POISONED.replace("ctypes.PyDLL", "os.kill(os.getppid(), signal.SIGKILL) or ctypes.PyDLL")
    shell.start("run", shell.write("spider.py", spider), site.url(), "--workers", 1).finish(code=-9)
    eventually(lambda: not shell.processes(), "the worker, Redis and its monitor to end", seconds=90)


def test_workers_that_crash_as_they_start_are_not_replaced_for_ever(shell, serve, tmp_path):
    (tmp_path / "gevent.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGUSR1)")
    shell.environment["PYTHONPATH"] = str(tmp_path)
    said = shell.run("run", serve().url(), "--workers", 1, code=1).stderr
    assert "workers keep ending as they start" in said


def test_hosts_that_refuse_or_only_time_out_end_their_queues_and_spare_the_rest(shell, serve):
    pages = [f"/{n}" for n in range(150)]
    silent = serve({"/robots.txt": NOT_FOUND, "*": HANG}, address="127.0.0.2")
    sound = serve({"/robots.txt": NOT_FOUND, "*": html("fine")})
    with Server(address="127.0.0.3") as refusing:
        pass
    seeds = "\n".join(site.url(page) for page in pages for site in (silent, refusing, sound))
    # One URL's tries after another's would take each of the two hosts 150 x 2 x 1 s or more.
    flags = ("--ignore-robots", "--timeout", 1.5, "--retries", 1, "--retry-delay", 1)
    items = crawl(shell, "--seeds", shell.write("seeds.txt", seeds), *flags)

    assert len(items) == len(pages)
    records = shell.records("crawl")
    for site, own_reason in ((silent, "timeout"), (refusing, "connection")):
        reasons = Counter(record["reason"] for record in records if record["url"].startswith(site.origin))
        assert reasons.total() == len(pages)
        assert set(reasons) <= {"host_down", own_reason}
        assert reasons["host_down"] > len(pages) / 2
    assert len(silent.hits) < 20


def test_a_kill_while_the_files_are_written_keeps_the_old_ones_and_the_same_command_writes_them(shell, serve):
    site = serve({"/": html("home")})
    spider = """
        import os

        def parse(page):
            for number in range(200):
                yield {"number": number, "noise": os.urandom(50_000).hex()}
    """
    target = shell.folder / shell.write("out/items.jsonl.gz", "the earlier file")
    command = ("run", shell.write("spider.py", spider), site.url(), "--name", "crawl", "--workers", 1)
    command += ("-o", target, *EXTRA_FLAGS)
    for arguments in (command, ("export", "crawl", "-o", target)):
        assert faults.kill_while_writing(shell.start(*arguments), target.parent)
        eventually(lambda: not shell.processes(), "every process to end")
        assert target.read_text() == "the earlier file"
        assert os.listdir(target.parent) == [target.name]

    shell.run(*command)
    numbers = [item["number"] for item in json_lines(gzip.decompress(target.read_bytes()).decode())]
    assert numbers == list(range(200))
    assert len(site.hits_of("/")) == 1
