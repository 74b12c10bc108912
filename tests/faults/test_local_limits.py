"""A machine that is short of files, disk or memory. None of it is blamed on a site."""

import sqlite3
import threading
from contextlib import closing

from benchmarks.sites import slow_hosts
from tests.support.commands import PROGRAMS, json_lines
from tests.support.disks import fill, small_disk
from tests.support.gates import gated_tree
from tests.support.server import held, html, links
from tests.support.sites import page_hits, titles
from tests.support.waiting import eventually


def status_says(shell, words):
    eventually(lambda: words in shell.run("status").stdout, f'status to say "{words}"', every=0.5)


def test_a_hard_limit_of_256_open_files_only_slows_a_crawl(shell):
    with slow_hosts(400, pages=1, latency=0.3) as (urls, _):
        seeds = shell.write("seeds.txt", "\n".join(urls))
        command = f"ulimit -n 256; {PROGRAMS}/crawlery run --seeds {seeds} --workers 1 --retries 0 -o -"
        run = shell.start("-c", command, program="/bin/sh").finish()
    assert len(json_lines(run.stdout)) == 400
    assert "a worker may open 256 files" in run.stderr
    assert "puts pages back" not in run.stderr


def test_a_full_temporary_folder_is_named_and_fails_no_page(cluster_shell, serve, tmp_path):
    shell, paths = cluster_shell, [f"/{number}" for number in range(1, 20)]
    site = serve({"/": html("0", links("/large", *paths)), "*": lambda hit: html(hit.target[1:])})
    site.routes["/large"] = html("20", "word " * 400_000)
    with small_disk(tmp_path / "scratch", 8) as scratch:
        # Python passes over a temporary folder that cannot take a single byte.
        filler = scratch / "filler"
        filler.write_bytes(bytes(8_000_000))
        shell.environment["TMPDIR"] = str(scratch)
        flags = ("--workers", 1, "--rate", 0, "--retries", 0, "--ignore-robots", "-o", "-")
        run = shell.start("run", site.url(), *flags)
        status_says(shell, f"the temporary folder {scratch} has no room")
        eventually(lambda: set(paths) <= set(site.targets()), "the small pages")
        filler.unlink()
        assert titles(json_lines(run.finish().stdout)) == list(range(21))


def test_status_and_export_work_while_the_state_folders_disk_is_full(shell, serve):
    site = serve(gated_tree(200, 50, gate := threading.Event()))
    with small_disk(shell.folder / ".crawlery", 16) as state:
        run = shell.start("run", site.url(), "--name", "shop", "--rate", 0, "--workers", 1, "-o", "all.jsonl")
        eventually(lambda: len(page_hits(site)) > 50 and shell.items("shop"))
        filler = fill(state)
        gate.set()
        status_says(shell, "Redis accepts no writes: it cannot write to its disk")
        assert 0 < len(shell.items("shop")) < 200
        filler.unlink()
        assert "Traceback" not in run.finish().stderr
        assert titles(shell.read_items("all.jsonl")) == list(range(200))

        # Now no process has Redis or the store open.
        fill(state)
        assert shell.status("shop")["done"] == len(shell.items("shop")) == 200
        assert "has 0 MB free" in shell.run("doctor", code=1).stdout


def test_large_bodies_are_parsed_a_few_at_a_time(shell, serve):
    spider = """
        import time
        RUNNING = set()

        def parse(page):
            RUNNING.add(page.url)
            time.sleep(0.3)
            yield {"at_once": len(RUNNING)}
            RUNNING.remove(page.url)
    """
    large = html("", "x" * 12_000_000)
    urls = [serve({"/": large}, address=f"127.0.1.{number}").url() for number in range(1, 11)]
    items = shell.crawl(shell.write("spider.py", spider), *urls, "--ignore-robots")
    assert len(items) == 10
    assert max(item["at_once"] for item in items) <= 3


def test_large_items_wait_in_the_worker_while_the_outbox_is_full(cluster_shell, serve):
    shell, spider = cluster_shell, 'def parse(page):\n    yield {"text": "x" * 5_000_000}'
    gate = threading.Event()
    sites = [serve({"/": held(gate, html(""))}, address=f"127.0.1.{number}") for number in range(1, 31)]
    flags = ("--name", "shop", "--workers", 1, "--ignore-robots")
    run = shell.start("run", shell.write("spider.py", spider), *(site.url() for site in sites), *flags)
    eventually(lambda: all(site.hits for site in sites))
    with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        gate.set()
        status_says(shell, "locked")
        # 13 items fill the outbox, and the worker may have had 4 more on their way.
        assert 13 <= shell.status("shop")["outbox"] <= 17
    assert "30 items" in run.finish().stderr
