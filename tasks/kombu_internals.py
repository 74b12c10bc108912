"""Everything that relies on undocumented parts of kombu."""

from collections.abc import Callable

from kombu.transport import pyamqp, virtual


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
