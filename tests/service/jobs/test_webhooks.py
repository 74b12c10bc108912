import json
import sqlite3
from contextlib import closing

import pytest

from crawler.errors import CheckFailed, Unavailable, UsageError
from crawler.export.webhook import events
from tests.support.receivers import WebhookReceiver
from tests.support.server import HANG_UP, Reply, html, redirect
from tests.support.waiting import free_port


def prices(rows):
    return {row["sku"]: row["price"] for row in rows.values()}


def test_a_receiver_that_was_down_gets_every_run_in_order(site_in_each_store):
    site = site_in_each_store
    site.define(output=site.hook, item_key="sku")
    site.receiver.failure = 503
    for price in ("1.11", "2.22"):
        site.shop.prices["S1"] = price
        assert site.run() is None
    [output] = site.client.status("shop").outputs
    assert (output.runs_behind, output.items_behind) == (2, 40)
    assert "answered with the status 503" in output.why_behind

    site.receiver.failure = None
    site.step_until(lambda: site.receiver.data("run.finished", 3))
    assert site.receiver.outline() == [
        (run, type) for run in (1, 2, 3) for type in ("items", "changes", "finished")
    ]
    assert [(one["old"]["price"], one["new"]["price"]) for one in site.receiver.changes()[20:]] == [
        ("1.50", "1.11"),
        ("1.11", "2.22"),
    ]
    site.step_until(lambda: site.client.status("shop").outputs[0].why_behind is None)


def test_an_event_whose_answer_is_lost_comes_again_unchanged(site, monkeypatch):
    monkeypatch.setattr(events, "MAX_ITEMS", 7)
    answered = []
    site.client.seed("shop.toml", output=site.hook)
    site.receiver.after = lambda event: None if event in answered else (answered.append(event), HANG_UP)[1]
    assert site.run() is None
    assert site.receiver.faults == []
    assert site.receiver.repeats == len(site.receiver.events) - 1
    assert len(site.receiver.data("run.changes")) == 3
    assert prices(site.receiver.rows) == site.shop.prices


def test_a_receiver_follows_accept_retry_and_going_back(site):
    site.define(output=site.hook, item_key="sku")
    full = dict(site.shop.prices)
    site.shop.prices = dict(list(full.items())[:10])
    assert isinstance(site.run(), CheckFailed)
    assert (site.receiver.changes(2), site.receiver.data("run.finished")[-1]["published"]) == ([], False)
    site.client.accept("shop")
    assert prices(site.receiver.rows) == site.shop.prices
    site.client.accept("shop", run=1)
    assert prices(site.receiver.rows) == full

    site.shop.prices, site.shop.failing = full | {"S1": "9.99"}, {"/p/S1"}
    site.run()
    assert prices(site.receiver.rows) == full
    site.shop.failing = set()
    site.client.retry("shop")
    site.crawl_queued()
    assert prices(site.receiver.rows) == site.shop.prices
    assert len(site.receiver.items(3)) == 20


def test_items_without_a_key_have_the_tables_keys_even_if_pages_share_a_url(
    site_in_each_store, serve, monkeypatch
):
    site = site_in_each_store
    monkeypatch.setattr("crawler.service.jobs.webhook_sender.WebhookSender.max_items", 4)
    (site.folder / "shop.py").write_text(f"""
import crawler
def start():
    for number in range(5):
        yield crawler.Request("{serve({"*": html("list")}).url()}", number=number).replace(key=str(number))
def parse(page, number):
    yield from ({{"n": 10 * number + place}} for place in range(3))
""")
    assert site.run("shop.py", rate=0, output=[site.hook, f"sqlite://{site.folder}/own.db?table=t"]) is None
    with closing(sqlite3.connect(site.folder / "own.db")) as database:
        table = {key: {"n": n} for key, n in database.execute("SELECT _key, n FROM t")}
    assert len(table) == 15
    assert {one["key"]: one["item"] for one in site.receiver.items()} == site.receiver.rows == table


def test_the_time_of_fetching_is_no_change(site):
    for _ in range(2):
        assert site.run(site.server.url("/list/0"), name="shop", rate=0, output=site.hook) is None
    assert (len(site.receiver.items(2)), site.receiver.changes(2)) == (22, [])


def test_a_webhook_that_is_given_again_is_told_what_was_removed_meanwhile(site):
    site.run(output=site.hook)
    del site.shop.prices["S3"]
    site.run()
    assert site.client.status("shop").outputs == []
    site.run(output=site.hook)
    assert site.receiver.items(2) == []
    assert prices(site.receiver.rows) == site.shop.prices


def test_run_fails_if_its_own_webhook_does_and_the_next_run_sends_the_rest(site):
    site.receiver.after = lambda event: Reply(status=500) if event["type"] != "ping" else None
    assert isinstance(site.run(output=site.hook), Unavailable)
    site.receiver.after = lambda event: None
    assert site.run(output=site.hook) is None
    assert [one["run"] for one in site.receiver.data("run.finished")] == [1, 2]


def test_export_sends_a_run_again(site, serve):
    site.run()
    site.shop.prices["S1"] = "9.99"
    site.run()
    [written] = site.client.export("shop", site.hook)
    assert (written.count, prices(site.receiver.rows)) == (20, site.shop.prices)
    site.client.export("shop", site.hook, run=1)
    assert site.receiver.outline()[3:] == [(1, "items"), (1, "finished")]


@pytest.mark.parametrize("answer", [Reply(status=404), redirect("/other"), HANG_UP, None])
def test_a_new_webhook_is_tried_before_any_page_and_its_secrets_are_not_shown(site, serve, answer):
    host = serve({"*": answer}).host if answer else f"127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match="ping") as raised:
        site.client.seed("shop.toml", output=f"http://user:hunter2@{host}/hunter2?token=hunter2")
    assert host in str(raised.value)
    assert "hunter2" not in str(raised.value)
    assert (site.server.hits, site.client.status()) == ([], [])


def test_secrets_can_stay_in_a_variable_or_a_file(site, serve, monkeypatch):
    server = serve({"/hunter3": site.receiver})
    (site.folder / "token").write_text("hunter3\r\n", encoding="utf-8-sig")
    monkeypatch.setenv("TOKEN_FILE", "token")
    monkeypatch.setenv("PASSWORD", "hunter/2@")
    monkeypatch.setenv("NOTIFY", site.notify)
    site.define(output=f"http://user:${{PASSWORD}}@{server.host}/${{TOKEN}}", notify="${NOTIFY}")
    assert server.hits[-1].headers["authorization"] == "Basic dXNlcjpodW50ZXIvMkA="
    stored = b"".join(path.read_bytes() for path in (site.folder / ".crawlery").glob("results*"))
    assert b"hunter" not in stored
    assert b"token-in-path" not in stored

    monkeypatch.delenv("PASSWORD")
    site.run()
    shown = json.dumps(site.client.status("shop").to_dict())
    assert "set PASSWORD or PASSWORD_FILE" in shown
    assert "hunter" not in shown


def test_without_a_secret_one_is_made_that_only_its_owner_can_read(site, serve, monkeypatch):
    monkeypatch.delenv("CRAWLERY_WEBHOOK_SECRET")
    assert "401" in str(site.run(output=site.hook))
    file = site.folder / ".crawlery/webhook-secret"
    assert file.stat().st_mode & 0o077 == 0
    assert site.run(output=serve({"*": WebhookReceiver(file.read_text().strip())}).url()) is None
    assert isinstance(site.run(output=site.hook, webhook_secret="short"), UsageError)


def test_a_long_pause_that_a_receiver_asks_for_holds_up_no_command_and_outlasts_the_next_run(site):
    site.define(output=site.hook)
    site.receiver.after = lambda event: Reply(status=429, headers=["Retry-After: 3000"])
    events_before = len(site.receiver.events)
    assert (site.run(), site.run()) == (None, None)
    site.step_a_while()
    assert (len(site.receiver.events) - events_before, site.receiver.repeats) == (1, 0)
    assert "has asked for a pause" in site.client.status("shop").outputs[0].why_behind
    site.receiver.after = lambda event: None
    site.client.seed("shop.toml", output=site.hook)
    site.step_until(lambda: site.receiver.data("run.finished", 3))


def test_a_command_that_gives_a_standing_webhook_again_can_change_its_secret(site):
    site.define(output=site.hook)
    site.receiver.secret = "whsec_" + "b3RoZXIh" * 4
    assert site.run(output=site.hook, webhook_secret=site.receiver.secret) is None


def test_an_answer_with_a_bad_header_does_not_bring_a_token_into_the_log(site, serve, caplog):
    host = serve({"*": Reply("ok", headers=["this line has no colon"])}).host
    site.shop.prices.clear()
    site.run(output=f"http://{host}/hunter2", notify=f"json://{host}/hunter2", min_items=5)
    assert "hunter2" not in caplog.text
