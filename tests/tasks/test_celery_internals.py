"""These fail if Celery changes the undocumented behaviour that we rely on."""

import json
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from crawler.model.queued_request import PageTask
from crawler.runtime.broker.broker import Broker
from crawler.runtime.settings import Settings
from tests.support.commands import json_lines
from tests.support.waiting import eventually

# A real worker with two slots, whose task waits for a file. It prints what the module reports.
WORKER = """
    import sys
    if sys.argv[1] == "gevent":
        from gevent import monkey
        monkey.patch_all()
    import json, os, threading, time
    from celery import Celery, bootsteps, signals
    from tasks import celery_internals as internals
    from crawler.runtime.broker.config import TASK_NAME, connection_config
    from crawler.runtime.settings import Settings

    app = Celery(fixups=[])
    app.conf.update(connection_config(Settings.resolve()), worker_redirect_stdouts=False)
    received = internals.ReceivedTasks()

    def say(**facts):
        os.write(1, json.dumps(facts).encode() + b"\\n")

    @app.task(name=TASK_NAME, bind=True)
    def wait(task, *arguments):
        request = task.request
        say(started=[request.id, request.parent_id, request.retries, request.argsrepr, *arguments])
        while not os.path.exists("finish"):
            time.sleep(0.02)

    @signals.task_received.connect
    def add(request, **_):
        if request.id == "b":
            # The task must start even if its message cannot be acknowledged.
            request._on_ack = lambda *_: 1 / 0
        received.add(request)

    def report():
        while True:
            say(unfinished=received.unfinished())
            if os.path.exists("pop"):
                os.remove("pop")
                say(unstarted=received.pop_unstarted())
            time.sleep(0.05)

    class Step(bootsteps.StartStopStep):
        requires = (internals.TASK_CONSUMER_STEP,)

        def start(self, consumer):
            say(consumer=[*internals.consumed_queues(consumer), internals.pool_size(consumer)])
            threading.Thread(target=report, daemon=True).start()

    app.steps["consumer"].add(Step)
    sys.exit(internals.run_worker(app, sys.argv[1], 2, "test@here", "crawlery.fetch", "error"))
"""


@pytest.mark.parametrize("pool", ["gevent", "threads", "prefork"])
def test_a_worker_tells_its_running_waiting_and_finished_tasks_apart(cluster_shell, redis_server, pool):
    shell = cluster_shell
    worker = shell.start(shell.write("worker.py", WORKER), pool, program=sys.executable)

    def reports(name):
        complete_lines = worker.stdout.rpartition("\n")[0]
        return [line[name] for line in json_lines(complete_lines) if name in line]

    def await_unfinished(expected):
        eventually(lambda: reports("unfinished")[-1:] == [expected], f"the tasks {json.dumps(expected)}")

    assert eventually(lambda: reports("consumer"), "the worker to start") == [["crawlery.fetch", 2]]
    task = replace(PageTask("a", "run", 7, "https://shop.test/", 1, False), parent_task="finder")
    with closing(Broker(Settings(shell.folder, redis=redis_server.url))) as broker:
        broker.send([task, replace(task, token="b"), replace(task, token="c", attempts=2)])
    eventually(lambda: len(reports("started")) == 2, "two tasks to start")
    assert min(reports("started")) == ["a", "finder", 1, task.url, task.url, "run", 7, 1, False]
    await_unfinished([["a", 1], ["b", 1], ["c", 2]])

    shell.write("pop", "")
    assert eventually(lambda: reports("unstarted")) == [["c"]]
    await_unfinished([["a", 1], ["b", 1]])
    shell.write("finish", "")
    await_unfinished([])
