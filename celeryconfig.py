"""Celery's settings, each with its reason. The environment says where the servers are."""

from crawler.cluster.broker_config import TASK, connection_config
from crawler.cluster.settings import Settings, WorkerSettings

_connection = connection_config(Settings.resolve())

# Commands send and revoke tasks without importing this file, so what all must agree on is worked out there.
broker_url = _connection["broker_url"]
broker_use_ssl = _connection.get("broker_use_ssl")
broker_transport_options = _connection.get("broker_transport_options", {})
task_default_queue = _connection["task_default_queue"]
task_default_delivery_mode = _connection["task_default_delivery_mode"]
control_exchange = _connection["control_exchange"]
event_exchange = _connection["event_exchange"]

# Never pickle: whoever can write to the broker must not be able to run code here.
task_serializer = _connection["task_serializer"]
accept_content = ["json"]

# A worker outlasts any outage of the broker.
broker_connection_retry_on_startup = True
broker_connection_max_retries = None
# That includes a Redis too full to let it declare its queues again.
broker_channel_error_retry = True

# The cap on each worker process. Politeness is the host clock's job, since this knows nothing of hosts.
_rate = WorkerSettings.from_environment().task_rate
task_annotations = {TASK: {"rate_limit": f"{_rate:f}/s" if _rate else None}}

# Results go to the result store through the commit, so Celery keeps none.
task_ignore_result = True
# Otherwise each greenlet, and so each task, makes a result backend of its own.
result_backend_thread_safe = True

# Leases bring back the work of a dead worker, so a message can be acknowledged as its task starts.
task_acks_late = False
# This cancels only tasks that are acknowledged late. While it is off, each lost connection brings a warning.
worker_cancel_long_running_tasks_on_connection_loss = True

# On gevent, a worker sleeps for a second whenever its prefetch window is full.
worker_prefetch_multiplier = 4

# Events cost about as much as the task itself. Flower turns them on while it runs.
worker_send_task_events = False

# What a spider prints should look as it was printed.
worker_redirect_stdouts = False
