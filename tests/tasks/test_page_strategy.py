"""An ordinary task skips Celery's tracer, and may run on a used greenlet. Nothing else may differ."""

import threading
from contextlib import contextmanager

import pytest
from celery import Celery

from crawler.runtime.broker.config import TASK_NAME, connection_config
from tests.support.fleet import running_fleet
from tests.support.server import Reply, held, html, in_turn, links
from tests.support.sites import titles, tree
from tests.support.waiting import eventually

REPORTING = """
    import traceback
    from celery import current_task

    def parse(page):
        is_traced = any(frame.name == "trace_task" for frame in traceback.extract_stack())
        yield {"is_traced": is_traced, "name": current_task.name, "url": current_task.request.args[0]}
"""
LISTENING = """
    from celery import signals

    def listen(name):
        def write(**_):
            with open("signals", "a") as file:
                print(name, file=file)

        getattr(signals, name).connect(write, weak=False)

    for name in ("task_received", "task_prerun", "task_success", "task_postrun"):
        listen(name)

    def parse(page):
        yield from map(page.follow, page.links())
        yield {"url": page.url}
"""
KEEPING = """
    import threading

    local = threading.local()

    def parse(page):
        yield {"was_kept": hasattr(local, "session")}
        local.session = object()
        yield from map(page.follow, page.links())
"""


@pytest.fixture
def fleet(tmp_path):
    with running_fleet(tmp_path / "fleet", workers=1) as fleet:
        yield fleet


@contextmanager
def control_of(fleet):
    with Celery(set_as_current=False, fixups=[]) as app:
        app.conf.update(connection_config(fleet.cluster.settings))
        yield app.control


def test_a_spider_sees_its_task_although_the_tracer_is_skipped(shell, serve):
    site = serve({"/": html("home")})
    items = shell.crawl(shell.write("spider.py", REPORTING), site.url())
    assert items == [{"is_traced": False, "name": TASK_NAME, "url": site.url()}]


def test_signals_reach_the_receivers_that_a_spider_connects(shell, serve):
    site = serve({"/": html("0", links("/1")), "/1": html("1", links("/2")), "/2": html("2")})
    assert len(shell.crawl(shell.write("spider.py", LISTENING), site.url())) == 3
    heard = (shell.folder / "signals").read_text().split()
    # The first task had begun before the spider was loaded.
    assert heard.count("task_received") >= 2 and heard.count("task_prerun") >= 2
    assert heard.count("task_success") == heard.count("task_postrun") >= 3


def test_what_a_spider_keeps_in_a_thread_local_ends_with_its_page(shell, serve):
    items = shell.crawl(shell.write("spider.py", KEEPING), serve(tree(30)).url())
    assert items == [{"was_kept": False}] * 30


def test_a_pool_that_is_always_full_goes_on(shell, serve):
    items = shell.crawl(serve(tree(60, fan=59)).url(), "--concurrency", 2, "--scheduler", "simple")
    assert titles(items) == list(range(60))


def test_a_running_task_is_listed_and_terminating_it_ends_no_other(fleet, serve):
    gate = threading.Event()
    site = serve(tree(8, fan=7) | {"/6": held(gate, html("6")), "/7": held(gate, html("7"))})
    name = fleet.seed(site.url(), rate=0, host_concurrency=8)

    with control_of(fleet) as control:

        def active():
            tasks = [task for own in (control.inspect(limit=1).active() or {}).values() for task in own]
            return {task["args"][0]: task["id"] for task in tasks}

        eventually(lambda: set(active()) == {site.url("/6"), site.url("/7")}, "two tasks to be left")
        eventually(lambda: site.hits_of("/6") and site.hits_of("/7"))
        control.revoke(active()[site.url("/6")], terminate=True)
        eventually(lambda: set(active()) == {site.url("/7")}, "the task to end")
    gate.set()
    outcome = fleet.finish(name)
    assert outcome.record(site.url("/6"))["reason"] == "revoked"
    assert titles(outcome.items) == [0, 1, 2, 3, 4, 5, 7]
    assert len(site.hits_of("/7")) == 1


def test_celery_retries_a_page_that_was_tried_without_its_tracer(fleet, serve):
    site = serve({"/": in_turn(Reply(status=500), html("0"))})
    name = fleet.seed(site.url(), retry_delay=4)
    with control_of(fleet) as control:
        eventually(lambda: any((control.inspect(limit=1).scheduled() or {}).values()), "a countdown")
    assert titles(fleet.finish(name).items) == [0]
    assert len(site.hits_of("/")) == 2
