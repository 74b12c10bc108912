"""With only workers running, schedules start runs, outputs follow them, and notices tell of a break."""

import os
import random
import re
import signal
import time
from contextlib import suppress
from itertools import pairwise

import psutil
import psycopg
import pytest

import crawler
from crawler.store.store import Store
from tests.support.changing_shop import ChangingShop
from tests.support.commands import PROGRAMS, ROOT
from tests.support.manual import printed_file
from tests.support.receivers import SECRET, Mailbox, WebhookReceiver
from tests.support.waiting import eventually


def kill(shell, word):
    """Kill the processes of this terminal that have the word in their command, and return how many."""
    count = 0
    for process in shell.processes():
        with suppress(psutil.Error):
            if word in process.cmdline():
                process.kill()
                count += 1
    return count


def make_due(store_url, seconds_ago=0):
    with Store.open(store_url, create=False) as store, store.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE crawlery_definitions SET due_at = {time.time() - seconds_ago}")


def by_sku(items):
    found = {item["sku"]: item["price"] for item in items}
    assert len(found) == len(items)
    return found


@pytest.mark.timeout(480)
def test_the_manuals_two_commands_keep_a_table_and_a_receiver_equal_to_the_published_run(
    cluster_shell, postgres, serve, monkeypatch
):
    shell, shop, receiver = cluster_shell, ChangingShop(60), WebhookReceiver()
    database, store_url, hook = postgres.new_database(), postgres.new_database(), serve({"/items": receiver})
    shell.write("shop.toml", shop.spec(serve({"*": shop}).origin))
    shell.environment |= {"CRAWLERY_STORE_URL": store_url, "CRAWLERY_WEBHOOK_SECRET": SECRET}
    shell.environment["PATH"] = f"{PROGRAMS}:{shell.environment['PATH']}"
    recipe = printed_file("unattended.md", "nightly.sh")
    assert recipe.partition("\n")[2] in (ROOT / "README.md").read_text()
    recipe = recipe.replace("postgresql://db.example/prices", database).replace(
        "https://hooks.example", hook.origin
    )
    # The workers are in a folder without the spec, as on other machines.
    (elsewhere := shell.folder / "elsewhere").mkdir()
    for _ in range(2):
        shell.start("worker", "--workers", 1, folder=elsewhere)

    def table():
        with psycopg.connect(database) as connection:
            return {
                key: {"sku": sku, "price": price}
                for key, sku, price in connection.execute("SELECT _key, sku, price FROM products")
            }

    def check_night(number, expected):
        def has_caught_up():
            status = client.status("shop")
            is_behind = any(one.runs_behind or one.items_behind for one in status.outputs)
            return (status.run, status.state) == (number, "finished") and not is_behind

        eventually(has_caught_up, f"the outputs of run {number}", 120, 0.2)
        assert by_sku(list(client.items("shop"))) == by_sku(list(table().values())) == expected
        assert receiver.rows == table()
        assert receiver.data("run.finished")[-1]["run"] == number

    def kill_once_at(type):
        def after(event):
            if event["type"] == type:
                receiver.after = lambda event: None
                kills.append(kill(shell, "crawler.service.jobs.process"))

        receiver.after = after

    kills = []
    with (
        Mailbox() as mailbox,
        crawler.connect(redis=shell.environment["CRAWLERY_REDIS_URL"], store=store_url) as client,
    ):
        shell.environment["SLACK_URL"] = mailbox.url
        shell.start("-e", shell.write("nightly.sh", recipe), program="/bin/sh").finish()
        assert "03:00" in shell.run("schedule").stdout
        check_night(1, shop.prices)
        assert len(receiver.items(1)) == 60

        # Edits and removals, with a kill after the receiver has taken an event and before it answers.
        shop.prices |= {"S1": "9.99", "NEW": "1.00"}
        del shop.prices["S2"], shop.prices["S3"]
        kill_once_at("run.changes")
        make_due(store_url)
        check_night(2, shop.prices)
        changes = sorted(
            (one["change"], (one["new"] or one["old"])["sku"], one["fields"]) for one in receiver.changes(2)
        )
        assert changes == [
            ("added", "NEW", []),
            ("changed", "S1", ["price"]),
            ("removed", "S2", []),
            ("removed", "S3", []),
        ]

        # A passing 500, with a kill while the table is being written.
        shop.failing, before = {"/p/S5"}, dict(shop.prices)
        shop.prices |= {"S5": "55.55", "S6": "66.66"}
        with psycopg.connect(database) as blocker, psycopg.connect(database, autocommit=True) as watcher:
            blocker.execute("LOCK TABLE products IN SHARE MODE")
            make_due(store_url)
            eventually(
                lambda: watcher.execute(
                    "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'products'::regclass"
                ).fetchone()
            )
            kills.append(kill(shell, "crawler.service.jobs.process"))
        check_night(3, before | {"S6": "66.66"})
        assert [one["new"]["sku"] for one in receiver.changes(3)] == ["S6"]

        # A redesign lasts two nights.
        shop.failing, before = set(), before | {"S6": "66.66"}
        make_due(store_url)
        check_night(4, before := dict(shop.prices))
        shop.price_class = "cost"
        shop.prices["S7"] = "77.77"
        del shop.prices["S8"]
        for number in (5, 6):
            make_due(store_url)
            check_night(number, before)
            assert receiver.changes(number) == []
            assert receiver.data("run.finished")[-1]["health"]["warnings"][0]["kind"] == "field_fell"
        eventually(lambda: mailbox.messages)
        assert mailbox.messages[0]["Subject"] == "shop: run 5 is held back, and has replaced nothing"
        sample = re.search(
            r"replaced nothing\n(.*?)```", (ROOT / "docs/unattended.md").read_text(), re.DOTALL
        )[1]
        assert re.sub(r"\d+", "0", mailbox.text(0)).split() == re.sub(r"\d+", "0", sample).split()

        shell.run("mend", "shop", "--apply")
        assert by_sku(list(table().values())) == shop.prices
        check_night(7, shop.prices)
        make_due(store_url)
        check_night(8, shop.prices)
        eventually(lambda: len(mailbox.messages) > 1)
        assert [one["Subject"] for one in mailbox.messages[1:]] == ["shop has recovered: run 7 is published"]

    assert len(kills) == 2
    assert all(kills)
    assert receiver.repeats >= 1
    assert receiver.faults == []
    monkeypatch.setenv("CRAWLERY_WEBHOOK_SECRET", SECRET)
    exec(printed_file("unattended.md", "receiver.py"), manuals := {})
    monkeypatch.setattr(manuals["Webhook"], "verify", lambda _, body, headers: body)
    for event in receiver.events:
        manuals["receive"](event, {})
    assert manuals["rows"] == table()


@pytest.mark.long
@pytest.mark.timeout(480)
def test_three_workers_give_one_run_a_minute_while_they_and_redis_are_killed(
    cluster_shell, redis_server, postgres, serve
):
    shell, shop, receiver, chance = cluster_shell, ChangingShop(30), WebhookReceiver(), random.Random(1)
    shell.write("shop.py", shop.spider(serve({"*": shop}).origin))
    shell.environment |= {
        "CRAWLERY_STORE_URL": (store_url := postgres.new_database()),
        "CRAWLERY_WEBHOOK_SECRET": SECRET,
    }
    workers = [shell.start("worker", "--workers", 1) for _ in range(3)]
    shell.run("seed", "shop.py", "--item-key", "sku", "-o", serve({"*": receiver}).url())
    shell.run("wait", "shop")
    shell.run("schedule", "shop", "* * * * *")

    def kill_worker():
        victim = workers.pop(chance.randrange(3))
        for process in [*psutil.Process(victim.process.pid).children(recursive=True), victim.process]:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        workers.append(shell.start("worker", "--workers", 1))

    def restart_redis():
        redis_server.kill()
        time.sleep(2)
        redis_server.start()

    def scheduled_runs():
        with Store.open(store_url, create=False) as store:
            return store.runs("shop")[1:]

    def is_starting():
        return any(
            "crawler.service.jobs.seeder" in " ".join(one.cmdline())
            for one in shell.processes()
            if one.is_running()
        )

    def wait_for(condition):
        def holds():
            with suppress(psutil.Error):
                return condition()

        eventually(holds, seconds=120)

    # Each fault comes as a run is being started, or once it has begun.
    for number, has_begun, faults in (
        (1, False, [lambda: kill(shell, "crawler.service.jobs.process"), kill_worker]),
        (2, True, [lambda: kill(shell, "crawler.service.jobs.process"), restart_redis]),
        (3, False, [restart_redis, kill_worker]),
    ):
        wait_for((lambda number=number: len(scheduled_runs()) == number) if has_begun else is_starting)
        for fault in faults:
            fault()
        eventually(lambda number=number: receiver.data("run.finished", number + 1), f"run {number + 1}", 120)

    runs = scheduled_runs()
    assert [later.due_at - earlier.due_at for earlier, later in pairwise(runs)] == [60] * (len(runs) - 1)
    assert all(run.due_at % 60 == 0 and 0 <= run.started_at - run.due_at < 60 for run in runs)
    assert [(one["run"], one["verdict"]) for one in receiver.data("run.finished")[:4]] == [
        (number, "healthy") for number in (1, 2, 3, 4)
    ]
    assert all(len(receiver.items(number)) == 30 for number in (1, 2, 3, 4))


def test_a_plain_celery_worker_starts_runs_after_redis_has_lost_everything(
    cluster_shell, redis_server, serve
):
    shell, shop = cluster_shell, ChangingShop(5)
    shell.write("shop.toml", shop.spec(serve({"*": shop}).origin))
    shell.run("run", "shop.toml", "--serial", "-o", "shop.jsonl")
    shell.run("schedule", "shop", "@daily")
    redis_server.client.flushall()
    shop.prices["S0"] = "7.77"
    make_due(str(shell.folder / ".crawlery/results.sqlite"), 86_400)
    shell.start("-A", "tasks", "worker", "--pool", "gevent", program="celery")
    eventually(lambda: by_sku(shell.read_items("shop.jsonl")) == shop.prices, "the file of run 2", 120)


def test_follow_prints_items_while_the_run_goes_on_and_ends_with_it(cluster_shell, serve):
    shell, shop = cluster_shell, ChangingShop(20)
    shell.write("shop.toml", shop.spec(serve({"*": shop}).origin))
    shell.run("seed", "shop.toml", "--rate", 0.01)
    follower = shell.start("export", "shop", "--follow")
    shell.start("worker", "--workers", 1)
    shell.run("tune", "shop", "--rate", 2)
    eventually(lambda: "S0" in follower.stdout)
    assert shell.status("shop")["state"] == "running"
    shell.run("tune", "shop", "--rate", 0)
    assert follower.finish().stdout == shell.run("export", "shop").stdout
    assert follower.stdout.count("\n") == 20
