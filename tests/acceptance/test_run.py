"""`crawlery run` with its own workers and the embedded Redis."""

import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import suppress

import pytest

from crawler.demo.pages import CITIES
from crawler.demo.server import demo_site
from tests.support.commands import PROGRAMS, ROOT, Shell
from tests.support.server import Reply, held, html, links, text
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

QUICK = ("--workers", 1, "--rate", 0)


def held_tree(serve):
    """A site of 12 pages whose page /3 is answered only once the event is set."""
    answer, routes = threading.Event(), tree(12, fan=11)
    return serve(routes | {"/3": held(answer, routes["*"])}), answer


def start_until_held(shell, server, *more):
    arguments = ("run", server.url(), *QUICK, "--host-concurrency", 1, "--name", "shop", "-o", "out.jsonl")
    command = shell.start(*arguments, *more)
    eventually(lambda: server.hits_of("/3"), "the held page to be asked for")
    return command, (*arguments, *more)


def press_ctrl_c(command):
    """As a terminal does it: to the whole process group."""
    os.killpg(command.process.pid, signal.SIGINT)


@pytest.mark.parametrize("mode", [("--scheduler", "queued"), ("--scheduler", "simple"), ("--serial",)])
def test_the_three_level_example_gives_the_same_items_in_every_mode(shell, mode):
    with demo_site() as origin:
        items = shell.crawl(ROOT / "examples/cities.py", f"{origin}/cities", *mode)
    expected = [(city, name) for city, names in CITIES.values() for name in names]
    assert sorted((item["city"], item["name"]) for item in items) == sorted(expected)
    assert {"name": "Inês Duarte", "age": 29, "job": "engineer", "city": "Lisbon"} in items
    assert shell.processes() == []


def test_the_demo_crawls_its_site_and_keeps_nothing(shell):
    done = shell.run("demo", "--workers", 1, "-o", "-")
    assert done.stdout.count("\n") > 30 and "Finished demo" in done.stderr
    assert list(shell.folder.iterdir()) == shell.processes() == []


def test_a_run_continues_under_a_higher_budget_and_the_next_run_follows_a_complete_one(shell, serve):
    server = serve(tree(12))
    command = ("run", server.url(), "--serial", "--rate", 0, "--name", "shop", "-o", "out.jsonl")

    assert "The budget is spent" in shell.run(*command, "--max-pages", 5).stderr
    assert len(shell.read_items("out.jsonl")) == 5
    assert "Resuming shop, run 1" in shell.run(*command, "-o", "out.csv").stderr
    assert titles(shell.read_items("out.jsonl")) == list(range(12)) and len(page_hits(server)) == 12
    assert len((shell.folder / "out.csv").read_text().splitlines()) == 13

    assert "Crawling shop, run 2" in shell.run(*command, "--max-pages", 3).stderr
    assert "Crawling shop, run 3" in shell.run(*command, "--max-pages", 2, "--new-run").stderr
    assert len(shell.read_items("out.jsonl")) == 2
    assert [shell.run("export", "shop", "--run", n).stdout.count("\n") for n in (1, 2)] == [12, 3]


def test_a_run_whose_file_could_not_be_written_is_not_crawled_again(shell, serve):
    server, answer = held_tree(serve)
    (folder := shell.folder / "out").mkdir()
    command, arguments = start_until_held(shell, server, "--serial", "-o", "out/all.csv")
    folder.rmdir()
    answer.set()
    assert "Traceback" not in command.finish(1).stderr
    folder.mkdir()
    shell.run(*arguments)
    assert (folder / "all.csv").exists() and len(page_hits(server)) == 12


@pytest.mark.parametrize("mode", [(), ("--serial",)])
def test_ctrl_c_lets_the_page_in_flight_commit_and_the_same_command_carries_on(shell, serve, mode):
    server, answer = held_tree(serve)
    command, arguments = start_until_held(shell, server, *mode)
    press_ctrl_c(command)
    eventually(lambda: "Ctrl-C again leaves at once" in command.stderr, seconds=20)
    if not mode:
        eventually(lambda: shell.status("shop")["state"] == "stopped")
    assert command.process.poll() is None
    answer.set()
    command.finish(130)
    assert "Stopped shop" in command.stderr and "To carry on, run the same command" in command.stderr
    assert shell.processes() == [] and not (shell.folder / "out.jsonl").exists()
    assert len(page_hits(server)) == 4

    shell.run(*arguments, "--serial")
    assert titles(shell.read_items("out.jsonl")) == list(range(12))
    assert len(page_hits(server)) == 12


@pytest.mark.parametrize("mode", [(), ("--serial",)])
def test_a_second_ctrl_c_leaves_at_once_and_loses_nothing(shell, serve, mode):
    server, answer = held_tree(serve)
    command, arguments = start_until_held(shell, server, "--timeout", 200, *mode)
    press_ctrl_c(command)
    eventually(lambda: "Ctrl-C again leaves at once" in command.stderr, seconds=20)
    press_ctrl_c(command)
    assert "Traceback" not in command.finish(130).stderr
    assert shell.processes() == []

    answer.set()
    shell.run(*arguments, "--serial")
    assert titles(shell.read_items("out.jsonl")) == list(range(12))


def test_a_second_driver_is_refused_and_stop_from_another_terminal_ends_the_first(shell, serve):
    server, answer = held_tree(serve)
    command, arguments = start_until_held(shell, server)
    for more in [(), ("--new-run",)]:
        assert 'driving the crawl "shop"' in shell.run(*arguments, *more, code=1).stderr
    assert "1 in flight" in shell.run("stop", "shop").stderr
    answer.set()
    assert "Stopped shop" in command.finish(130).stderr
    assert shell.processes() == []


def test_a_terminal_shows_a_live_display_and_closing_it_stops_the_crawl(shell, serve):
    server, answer = held_tree(serve)
    screen, terminal = pty.openpty()
    command = subprocess.Popen(
        [PROGRAMS / "crawlery", "run", server.url(), "--workers", "1", "--rate", "0", "--name", "shop"],
        cwd=shell.folder,
        env=shell.environment | {"TERM": "xterm", "COLUMNS": "100"},
        stdin=subprocess.DEVNULL,
        stderr=terminal,
        # The tests themselves may run under `nohup`, whose setting the command would inherit.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while not re.search(
        rb"done +failed +skipped +queued +active +items +pages/s\s+11 +0 +0 +0 +1 +11 ", shown
    ):
        shown = re.sub(rb"\x1b\[[\d;?]*[a-zA-Z]", b"", shown[-2000:] + os.read(screen, 4096))
    os.close(screen)
    command.send_signal(signal.SIGHUP)
    eventually(lambda: command.poll() is not None or shell.status("shop")["state"] == "stopped")
    answer.set()
    assert command.wait(60) in (0, 130)
    assert shell.processes() == []
    assert titles(shell.items("shop")) == list(range(12))


def test_a_reader_that_leaves_does_not_end_the_crawl_early(shell, serve):
    server = serve(tree(4))
    reader, writer = os.pipe()
    os.close(reader)
    with suppress(OSError), open(writer, "wb") as closed:
        command = [PROGRAMS / "crawlery", "run", server.url(), "--serial", "--rate", "0", "-o", "out.jsonl"]
        done = subprocess.run(command, cwd=shell.folder, env=shell.environment, stderr=closed)
    assert done.returncode == 0
    assert titles(shell.read_items("out.jsonl")) == list(range(4))


def test_the_summary_gives_reasons_and_the_exit_code_follows_the_thresholds(shell, serve):
    server = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": html("home", links("/gone", "/private", "/busy")),
            "/busy": Reply(status=503),
        }
    )
    command = ("run", server.url(), "--serial", "--rate", 0, "--retries", 1, "--retry-delay", 0.01)
    done = shell.run(*command, "--min-items", 1, "--max-failed", 2)
    assert done.stdout == "" and len(server.hits_of("/busy")) == 2
    assert "1 done, 2 failed, 1 skipped, 0 queued, 1 item" in done.stderr
    assert "Failed: 1 http_404, 1 http_503" in done.stderr and "Skipped: 1 robots" in done.stderr
    assert "more than --max-failed 1" in shell.run(*command, "--max-failed", 1, code=3).stderr
    assert "fewer than --min-items 2" in shell.run(*command, "--min-items", 2, code=3).stderr


@pytest.mark.parametrize(("flag", "code"), [("--strict", 3), ("--no-strict", 1)])
def test_a_crawl_in_which_no_page_succeeds_fails_and_keeps_the_old_file(shell, serve, flag, code):
    shell.write("out.jsonl", '{"from": "yesterday"}\n')
    (shell.folder / "pages").mkdir()
    (shell.folder / "pages" / ".crawlery-export").touch()
    outputs = ("-o", "out.jsonl", "-o", "pages/", "--content", "html")
    done = shell.run("run", serve({}).url(), "--serial", "--rate", 0, *outputs, flag, code=code)
    assert done.stderr.endswith("no page succeeded\n") and "Left pages/ as it was" in done.stderr
    assert shell.read_items("out.jsonl") == [{"from": "yesterday"}]


def test_a_parsers_exception_fails_that_page_alone_and_shows_the_users_line(shell, serve):
    spider = """
        options = {"rate": 0.001, "user_agent": "Spider/1"}

        def start(site):
            yield site

        def parse(page):
            print("said by the spider")
            yield from map(page.follow, page.links())
            yield {"title": page.text("title"), "share": 1 / (int(page.text("title")) - 2)}
    """
    server = serve(tree(5))
    done = shell.run(
        "run", shell.write("crawler.py", spider), "--arg", f"site={server.url()}", *QUICK, "-o", "-"
    )
    assert [line.count('"share"') for line in done.stdout.splitlines()] == [1] * 4
    assert "crawler.py line 9" in done.stderr and "ZeroDivisionError" in done.stderr
    assert "said by the spider" in done.stderr and "Traceback" not in done.stderr
    assert len(server.hits_of("/2")) == 1 and server.hits[0].headers["user-agent"] == "Spider/1"


@pytest.mark.parametrize("folder", ["a folder/with späces ?#%", "/".join(["deep-down-here"] * 12)])
def test_the_embedded_redis_works_in_any_folder_and_is_private(tmp_path, serve, folder):
    server, answer = held_tree(serve)
    with Shell(tmp_path / folder) as shell:
        command, _ = start_until_held(shell, server)
        (redis,) = [process for process in shell.processes() if "-server" in process.name()]
        assert redis.net_connections("inet") == []
        answer.set()
        command.finish()
        assert titles(shell.read_items("out.jsonl")) == list(range(12))
        assert (shell.folder / ".crawlery").stat().st_mode & 0o077 == 0
        assert (shell.folder / ".crawlery/.gitignore").read_text() == "*\n"
        assert shell.processes() == []
