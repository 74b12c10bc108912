"""What `celery -A tasks flower` does differently from a stock Flower."""

import os
import sys
import threading

from celery import signals

from crawler.runtime.settings import parent_socket


def _prepare_flower(**_: object) -> None:
    # Without an address, Flower would listen on every interface, and it has no password by default.
    if flower := sys.modules.get("flower.options"):
        flower.options.address = flower.options.address or "127.0.0.1"
        if descriptor := parent_socket():
            threading.Thread(target=_exit_with_parent, args=(descriptor,), daemon=True).start()


def _exit_with_parent(descriptor: int) -> None:
    """`crawlery flower` never writes to this socket, so the read returns only when that command ends."""
    os.read(descriptor, 1)
    os._exit(0)


# Flower sends this signal after it has read its options, and before it listens.
signals.import_modules.connect(_prepare_flower)
