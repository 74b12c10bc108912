"""Importing `tasks` makes the app and changes nothing else."""

import json
import os
import subprocess
import sys

from tests.support.commands import ROOT

LIST_LIBRARIES = """
import json, sys, tasks

ours = ("tasks", "crawler", "__main__")
print(json.dumps([name for name in sys.modules if name.partition(".")[0] not in ours]))
"""
# The libraries are imported first, since they have side effects of their own.
COMPARE_STATES = """
import contextlib, gc, importlib, json, logging, os, sys, warnings

for name in json.load(sys.stdin):
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
from gevent.hub import Hub
from kombu.transport.virtual import QoS
import psutil

fork_hooks = []
os.register_at_fork = lambda **hooks: fork_hooks.append(repr(hooks))

def state():
    return {
        "threads": psutil.Process().num_threads(),
        "environment": dict(os.environ),
        "warnings filters": repr(warnings.filters),
        "fork hooks": list(fork_hooks),
        "socket blocks": os.get_blocking(int(os.environ["CRAWLERY_PARENT_SOCKET"])),
        "kombu": QoS.restore_at_shutdown,
        "gevent": repr(Hub.print_exception),
        "log handlers": repr(logging.root.handlers),
        "garbage collector": [gc.isenabled(), gc.get_threshold()],
        "files": os.listdir(),
    }

before = state()
import tasks
print(json.dumps([before, state(), sorted(tasks.app.tasks)]))
"""


def test_importing_tasks_has_no_side_effects(tmp_path):
    reader, writer = os.pipe()

    def python(code, stdin=""):
        return subprocess.check_output(
            [sys.executable, "-c", code],
            input=stdin,
            text=True,
            cwd=tmp_path,
            env={"PYTHONPATH": str(ROOT), "CRAWLERY_PARENT_SOCKET": str(reader)},
            pass_fds=[reader],
        )

    with open(reader), open(writer, "w"):
        before, after, task_names = json.loads(python(COMPARE_STATES, python(LIST_LIBRARIES)))
    assert after == before
    assert after["socket blocks"] and after["files"] == []
    assert "crawlery.fetch_and_parse" in task_names


def test_a_programs_own_celery_app_and_settings_stay_apart_from_ours(tmp_path):
    (tmp_path / "celeryconfig.py").write_text('accept_content = ["pickle"]')
    program = """
import celery
own = celery.Celery("own")
own.config_from_object("celeryconfig")
import tasks
print(celery.current_app.main, *own.conf.accept_content, *tasks.app.conf.accept_content)
print("crawlery.fetch_and_parse" in own.tasks)
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", program], text=True, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}
    )
    assert printed.split() == ["own", "pickle", "json", "False"]
