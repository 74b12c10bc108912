"""The script that a supervisor runs to start one worker.

`celery worker` would do the same, but it first spends a third of a second loading Celery's other commands.
"""

import gc
import sys
import warnings


def main(pool: str, pool_size: str, name: str, queue: str, log_level: str) -> int:
    # Imports leave almost no garbage, so collecting would only slow the start. The runtime enables it again.
    gc.disable()
    # gevent must patch the standard library before anything else is imported.
    if pool == "gevent":
        from gevent import monkey

        monkey.patch_all()
    from celery.exceptions import SecurityWarning

    from crawler.runtime.machine import fit_to_open_files
    from tasks import app
    from tasks.celery_internals import run_worker

    # Celery warns the root user about pickle, which we never accept, and suggests a flag that we lack.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    return run_worker(app, pool, fit_to_open_files(int(pool_size)), name, queue, log_level)


if __name__ == "__main__":
    # The first argument is the word "worker", which makes the process easy to find in `ps`.
    sys.exit(main(*sys.argv[2:]))
