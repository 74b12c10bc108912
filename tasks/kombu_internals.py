"""Everything that relies on undocumented parts of kombu."""

from kombu.transport import virtual


def disable_message_restore() -> None:
    """Stop kombu from sending unacknowledged messages back to Redis when a connection closes.

    Leases already bring those tasks back. kombu would use the connection that it has just lost, fail, and
    dump the messages into a temporary file.
    """
    virtual.QoS.restore_at_shutdown = False
