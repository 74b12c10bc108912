"""Crawls that end by themselves, whatever their pages and hosts do."""

import gzip
import os
from collections import Counter

from tests.support import faults
from tests.support.commands import json_lines
from tests.support.server import HANG, NOT_FOUND, Server, html, links
from tests.support.victim import EXTRA_FLAGS
from tests.support.waiting import eventually

POISONED = """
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


def test_pages_that_hang_kill_or_bloat_a_worker_fail_by_name_and_their_neighbours_complete(shell, serve):
    poisons, neighbours = ["kills", "hangs", "bloats"], [f"neighbour-{n}" for n in range(3)]
    site = serve({"/robots.txt": NOT_FOUND})

    def page(hit):
        name = hit.target[1:]
        if name in neighbours and len(site.hits_of(hit.target)) <= 2:
            return HANG
        if name in poisons:
            # So that the neighbours die beside it twice, and become suspects too.
            deaths = min(2, len(site.hits_of(hit.target)))
            eventually(lambda: all(len(site.hits_of(f"/{other}")) >= deaths for other in neighbours))
        # The warm-up earns the host its connections.
        following = {"": ["warm-0"], "warm-6": neighbours + poisons}.get(name)
        if following is None and name.startswith("warm"):
            following = [f"warm-{int(name[5:]) + 1}"]
        return html(name, links(*(f"/{other}" for other in following or ())))

    site.routes["*"] = page
    limits = ("--parse-timeout", 2, "--max-memory-mb", 300, "--host-concurrency", 8)
    items = crawl(shell, shell.write("spider.py", POISONED), site.url(), *limits)

    ended = endings(shell, "crawl")
    assert {name: ended[name] for name in poisons} == dict.fromkeys(poisons, ("failed", "crashed"))
    assert {name: ended[name] for name in neighbours} == dict.fromkeys(neighbours, ("done", None))
    assert [len(site.hits_of(f"/{name}")) for name in neighbours] == [3] * 3
    # One may die beside another after its claim, before its request has reached the site.
    assert all(1 <= len(site.hits_of(f"/{name}")) <= 3 for name in poisons)
    assert len(items) == len(ended) - len(poisons)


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
