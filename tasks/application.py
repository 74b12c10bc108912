"""The Celery app, and the logging of its workers."""

import logging
import os
import threading
import warnings

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.transport import virtual

import celeryconfig
from crawler.cluster.logs import log_to_stderr
from crawler.cluster.settings import WorkerSettings

app = Celery("crawlery", fixups=[])
app.config_from_object(celeryconfig)

# Leases bring back unstarted tasks. kombu would try too, through the connection that it has just lost, and
# then dump them into a temporary file.
virtual.QoS.restore_at_shutdown = False

# Celery's advice to root is a flag that Crawlery's commands do not have, and it is about pickle.
if WorkerSettings.from_environment().lifeline:
    warnings.filterwarnings("ignore", category=SecurityWarning)

# Left to itself, `celery -A tasks flower` listens on every interface, with no password.
os.environ.setdefault("FLOWER_ADDRESS", "127.0.0.1")


def _set_up_logging(loglevel: int, logfile: str | None, **_: object) -> None:
    worker = WorkerSettings.from_environment()
    log_to_stderr(loglevel, worker.log_json, logfile)
    # Celery tells of each task, and of each lost connection with a traceback; our own lines say it shorter.
    logging.getLogger("celery").setLevel(logging.ERROR if worker.lifeline else loglevel)


def _end_with_the_command(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(0)


signals.setup_logging.connect(_set_up_logging)
if _lifeline := os.environ.get("CRAWLERY_FLOWER_LIFELINE"):
    threading.Thread(target=_end_with_the_command, args=(int(_lifeline),), daemon=True).start()
