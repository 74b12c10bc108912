"""Everything that relies on undocumented parts of kombu."""

import json
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from kombu.transport import pyamqp, redis, virtual

from tasks.task_share import TaskShare

_MOST_MESSAGES_AT_ONCE = 64


def receive_several_at_once(channel: Any, queues: Collection[str], share: TaskShare) -> None:
    """When a Redis channel receives a task from these queues, take the rest of the worker's share with it."""
    if not isinstance(channel, redis.Channel) or not hasattr(channel.connection, "_deliver"):
        return
    transport = channel.connection
    deliver = partial(type(transport)._deliver, transport)

    def deliver_with_others(message: Any, queue: str) -> None:
        messages = [message]
        count = min(share.wanted(), _MOST_MESSAGES_AT_ONCE, channel.qos.can_consume_max_estimate() or 0)
        if queue in queues and count > 1:
            messages += map(json.loads, channel.client.rpop(queue, count - 1) or ())
        for one in messages:
            deliver(one, queue)
        share.pause_if_full()

    transport._deliver = deliver_with_others


def disable_message_restore() -> None:
    """Stop kombu from sending unacknowledged messages back to Redis when a connection closes.

    Leases already bring those tasks back. kombu would use the connection that it has just lost, fail, and
    dump the messages into a temporary file.
    """
    virtual.QoS.restore_at_shutdown = False


def watch_for_blocked_broker(on_change: Callable[[bool], None]) -> None:
    """Call `on_change` when a RabbitMQ alarm blocks any of this process's connections, and when it ends."""
    pyamqp.Connection._on_blocked = lambda _connection: on_change(True)
    pyamqp.Connection._on_unblocked = lambda _connection: on_change(False)
