"""Cheaper forms of a frozen dataclass and of a lock, for code that runs several times for every page."""

from _thread import RLock
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def quick_dataclass(cls: type[T]) -> type[T]:
    """A dataclass that only the type checker holds frozen. A frozen one takes far longer to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)


def short_lock() -> RLock:
    """A lock around a few statements. They must never wait for a socket, a timer or another lock.

    It keeps threads apart. Greenlets cannot interrupt such statements, so they are spared gevent's slow lock.
    """
    return RLock()
