"""These fail if gevent changes the undocumented behaviour that we rely on."""

import json
import subprocess
import sys
from textwrap import dedent

SET_UP = """
from gevent import monkey
monkey.patch_all()
import gevent, redis
from crawler.runtime.logs import log_to_stderr
from tasks.gevent_internals import log_greenlet_errors, start_os_thread
"""


def under_gevent(code):
    command = [sys.executable, "-c", SET_UP + dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)


def test_an_os_thread_runs_while_a_task_blocks_the_event_loop():
    done = under_gevent("""
        results = []
        start_os_thread(results.append, "ran")
        while not results:
            pass
        print(results)
    """)
    assert done.stdout == "['ran']\n"


def test_a_greenlets_error_is_a_log_line_with_a_traceback_unless_it_is_a_lost_connection():
    done = under_gevent("""
        def fail(error):
            raise error

        log_to_stderr("warning", as_json=True)
        log_greenlet_errors()
        gevent.spawn(fail, redis.ConnectionError("closed by server")).join()
        gevent.spawn(fail, KeyError("bug")).join()
    """)
    lost, bug = map(json.loads, done.stderr.splitlines())
    assert (lost["level"], lost["message"]) == ("warning", "A connection was lost: closed by server")
    assert bug["level"] == "error"
    assert "Traceback" in bug["message"] and bug["message"].endswith("KeyError: 'bug'")
