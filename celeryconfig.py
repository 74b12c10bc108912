"""Celery's settings, each with its reason. The environment says where the servers are.

This is installed only as tasks/celeryconfig.py, which is a link to it. At the top level, any Celery app would
take it for its own, and a user's file of this name would take its place.
"""

from crawler.runtime.broker.config import TASK_NAME, connection_config
from crawler.runtime.settings import Settings, WorkerEnvironment

# Commands send and revoke tasks without importing this file, so the settings that they share with workers,
# such as `broker_url` and `task_default_queue`, come from a function.
globals().update(connection_config(Settings.resolve()))

# Pickle is never accepted, since whoever can write to the broker could then run code here.
accept_content = ["json"]

# A worker keeps reconnecting for as long as the broker is down.
broker_connection_retry_on_startup = True
broker_connection_max_retries = None
# It also retries while Redis is too full to let it declare its queues.
broker_channel_error_retry = True

# This caps each worker process, whatever the hosts. The frontier enforces the rate for each host.
_rate = WorkerEnvironment.read().task_rate
task_annotations = {TASK_NAME: {"rate_limit": f"{_rate:f}/s" if _rate else None}}

# Results go to the result store through the commit, so Celery keeps none.
task_ignore_result = True
# Otherwise each greenlet, and so each task, makes a result backend of its own.
result_backend_thread_safe = True

# Leases bring back the work of a dead worker, so a message can be acknowledged as its task starts.
task_acks_late = False
# This affects only tasks that are acknowledged late, so none of ours. It silences a warning on reconnecting.
worker_cancel_long_running_tasks_on_connection_loss = True

# On gevent, a worker sleeps for a second whenever its prefetch window is full.
worker_prefetch_multiplier = 4
# After a lost connection, Celery would lower the prefetch count and raise it again from each task's greenlet.
# That reads the broker's socket while the consumer does, which gevent refuses.
worker_enable_prefetch_count_reduction = False

# Events cost about as much as the task itself. Flower turns them on while it runs.
worker_send_task_events = False

# What a spider prints should look as it was printed.
worker_redirect_stdouts = False
