"""Starts one worker for a supervisor. It is run as a script, since gevent must patch before any import.

`celery worker` would do the same, but first spends a third of a second loading its other commands.
"""

import gc
import sys


def main(pool: str, concurrency: str, name: str, queue: str, log_level: str) -> int:
    # Imports make no garbage worth looking for. The heartbeat's bootstep turns this on again.
    gc.disable()
    if pool == "gevent":
        from gevent import monkey

        monkey.patch_all()
    from tasks import app

    worker = app.Worker(
        pool_cls=pool,
        concurrency=int(concurrency),
        hostname=name,
        queues=[queue],
        loglevel=log_level.upper(),
        quiet=True,
        # Workers learn all they need from the frontier, not from each other.
        without_gossip=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


if __name__ == "__main__":
    # The first argument is the word "worker", for people who look at a list of processes.
    sys.exit(main(*sys.argv[2:]))
