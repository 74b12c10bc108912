"""Celery as its own tools see it: events, revokes, the rate limit, plain workers and Flower."""

import re
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest
import requests
from celery import Celery

from crawler.demo.pages import CITIES
from crawler.demo.server import demo_site
from crawler.runtime.broker.config import TASK_NAME, connection_config
from crawler.service.commands import steering
from tests.support.commands import ROOT
from tests.support.programs import need
from tests.support.server import HANG, Reply, html, in_turn
from tests.support.sites import most_in_a_second, page_hits, titles, tree
from tests.support.waiting import eventually


@contextmanager
def listening(fleet):
    """Gives a Celery client, and a function from a task event's kind to those heard so far."""
    heard, closed = [], threading.Event()

    def listen():
        with app.connection_for_read() as connection:
            receiver = app.events.Receiver(connection, handlers={"*": heard.append})
            receiver.on_iteration = lambda: setattr(receiver, "should_stop", closed.is_set())
            receiver.capture(limit=None, timeout=None)

    with Celery(set_as_current=False, fixups=[]) as app:
        app.conf.update(connection_config(fleet.cluster.settings))
        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        workers = fleet.worker_count()
        eventually(lambda: len(app.control.enable_events(reply=True, limit=workers)) == workers)
        eventually(lambda: heard, "a first event")
        try:
            yield app, lambda kind: [event for event in heard if event["type"] == f"task-{kind}"]
        finally:
            closed.set()
            listener.join()


def test_events_show_a_task_for_each_page_with_its_parent_and_its_retry(fleet, site):
    server = site(tree(13, fan=3) | {"/12": in_turn(Reply(status=503), html("12"))})
    with listening(fleet) as (_, events):
        # One connection, so that no task finds the host taken and is put back.
        fleet.crawl(server.url(), host_concurrency=1)
        eventually(lambda: sum(event["result"].startswith("'done") for event in events("succeeded")) == 13)
        eventually(lambda: events("retried"))
    received = {event["uuid"]: event for event in events("received")}
    tasks = {event["args"].removeprefix(server.url()) or "0": event for event in received.values()}
    assert len(received) == len(tasks) == 13
    assert {event["name"] for event in tasks.values()} == {TASK_NAME}
    for number in range(1, 13):
        assert tasks[str(number)]["parent_id"] == tasks[str((number - 1) // 3)]["uuid"]
    (retried,) = events("retried")
    assert retried["uuid"] == tasks["12"]["uuid"] and "http_503" in retried["exception"]


def test_stop_revokes_waiting_tasks_and_their_pages_stay_queued(fleet, site):
    server = site({"/": in_turn(Reply(status=500), html("0"))})
    with listening(fleet) as (_, events):
        name = fleet.seed(server.url(), retry_delay=4)
        (waiting,) = eventually(lambda: events("retried"))
        assert steering.stop(fleet.cluster, name).revoked_tasks == 1
        assert [event["uuid"] for event in eventually(lambda: events("revoked"))] == [waiting["uuid"]]
    assert (fleet.status(name).queued, fleet.status(name).skipped) == (1, 0)
    steering.resume(fleet.cluster, name)
    assert titles(fleet.finish(name).items) == [0]


def test_a_task_revoked_by_hand_stays_skipped(fleet, site):
    server = site(tree(4) | {"/2": in_turn(Reply(status=500), html("2")), "/new": html("9")})
    with listening(fleet) as (app, events):
        name = fleet.seed(server.url(), retry_delay=4)
        app.control.revoke(eventually(lambda: events("retried"))[0]["uuid"])
        assert fleet.finish(name).record(server.url("/2"))["reason"] == "revoked"
    steering.resume(fleet.cluster, name)
    # Without a new seed, this would start the next run.
    fleet.seed(server.url("/2"), server.url("/new"), name=name)
    assert titles(fleet.finish(name).items) == [0, 1, 3, 9]
    assert len(server.hits_of("/2")) == 1


def test_the_task_rate_holds_one_worker_to_five_pages_a_second(shell, serve):
    server = serve(tree(16, fan=15))
    assert titles(shell.crawl(server.url(), "--task-rate", 5)) == list(range(16))
    hits = page_hits(server)[1:]
    assert most_in_a_second(hits) <= 6
    assert hits[-1].time - hits[0].time >= 14 / 5 - 0.2


@pytest.mark.parametrize("pool", ["gevent", "threads", "prefork"])
def test_a_plain_celery_worker_crawls_the_three_level_example(idle_fleet, pool):
    shell = idle_fleet.shell
    spider = shell.write("cities.py", (ROOT / "examples/cities.py").read_text())
    worker = shell.start("-A", "tasks", "worker", "--pool", pool, "--concurrency", 2, program="celery")
    with demo_site() as origin:
        items = idle_fleet.crawl(spider, f"{origin}/cities").items
    expected = [(city, name) for city, names in CITIES.values() for name in names]
    assert sorted((item["city"], item["name"]) for item in items) == sorted(expected)
    assert {"name": "Inês Duarte", "age": 29, "job": "engineer", "city": "Lisbon"} in items
    worker.process.terminate()
    assert "Traceback" not in worker.finish().stderr


def test_a_plain_worker_that_is_started_with_events_tells_of_each_task_it_receives(idle_fleet, site):
    idle_fleet.shell.start("-A", "tasks", "worker", "--pool", "gevent", "-E", program="celery")
    eventually(idle_fleet.worker_count, "the worker to join")
    with listening(idle_fleet) as (_, events):
        idle_fleet.crawl(site(tree(3)).url())
        eventually(lambda: len(events("received")) >= 3, "an event for each page")


@contextmanager
def chromium_page(user, password):
    playwright = pytest.importorskip("playwright.sync_api")
    program = need("chromium")
    with playwright.sync_playwright() as driver:
        # Chromium's own calls home go nowhere.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=program, args=[offline])
        page = browser.new_page(http_credentials={"username": user, "password": password})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


def answer_to(url, **how):
    with requests.Session() as session, suppress(requests.ConnectionError):
        session.trust_env = False
        return session.get(url, timeout=60, **how)
    return None


def test_flower_shows_workers_and_pages_and_can_revoke_and_limit_them(idle_fleet, site, tmp_path):
    fleet, server = idle_fleet, site(tree(4) | {"/2": Reply(status=503)})
    fleet.start_workers(1)
    flower = fleet.shell.start("flower", "--port", 0)
    *login, host = eventually(lambda: re.search(r"http://(\w+):(\w{24})@(\S+)/", flower.stderr)).groups()
    origin, login = f"http://{host}", tuple(login)
    eventually(lambda: answer_to(origin) is not None, "Flower to listen")
    assert answer_to(origin).status_code == answer_to(origin, auth=("admin", "wrong")).status_code == 401
    (process,) = psutil.Process(flower.process.pid).children()
    assert [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"] == ["127.0.0.1"]
    assert login[1] not in " ".join(process.cmdline())

    def api(path):
        return answer_to(f"{origin}/api/{path}", auth=login).json()

    with chromium_page(*login) as page:
        (worker,) = eventually(lambda: api("workers?refresh=1"))
        # Flower asks the workers for events every five seconds.
        eventually(lambda: fleet.crawl(site(tree(1)).url()) and api("tasks"), every=0.5)
        page.goto(origin)
        page.get_by_role("link", name=worker).wait_for()
        page.screenshot(path=tmp_path / "workers.png")

        name = fleet.seed(server.url(), retry_delay=6, retries=9)
        # Its state is RETRY or RECEIVED, by which of the two events came last.
        (waiting,) = eventually(lambda: [token for token, task in api("tasks").items() if task["retried"]])
        page.goto(f"{origin}/tasks")
        page.get_by_role("row").filter(has_text=server.url("/2")).filter(has_text=waiting).wait_for()
        page.screenshot(path=tmp_path / "tasks.png")
        page.goto(f"{origin}/task/{waiting}")
        page.screenshot(path=tmp_path / "task.png")
        # Flower reloads the page five seconds after such a click, which would interrupt the next `goto`.
        with page.expect_event("load"):
            page.get_by_role("button", name="Revoke").click()
        assert fleet.finish(name).record(server.url("/2"))["reason"] == "revoked"

        stalled = site({"/": HANG})
        name = fleet.seed(stalled.url(), timeout=200)
        eventually(lambda: page_hits(stalled))
        (fetching,) = eventually(lambda: api("tasks?state=STARTED"))
        page.goto(f"{origin}/task/{fetching}")
        with page.expect_event("load"):
            page.get_by_role("button", name="Terminate").click()
        assert fleet.finish(name).record(stalled.url())["reason"] == "revoked"

        fleet.crawl(site({"/": Reply(status=404)}).url())
        eventually(
            lambda: "failed: http_404" in str(api("tasks?state=FAILURE")), "a failed page's task to fail"
        )

        page.goto(f"{origin}/worker/{worker}")
        page.get_by_text("Limits", exact=True).click()
        page.get_by_label(f"Rate limit for {TASK_NAME}").fill("4")
        with page.expect_response(re.compile("rate-limit")) as response:
            page.locator('[id^="task-rate-limit-"]').click()
        assert response.value.ok
    limited = site(tree(9, fan=8))
    fleet.crawl(limited.url())
    assert most_in_a_second(page_hits(limited)) <= 5

    flower.process.terminate()
    flower.finish()
    assert not process.is_running()
