"""Workers as the frontier sees them: their room, their beat, and the work released to them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from redis import ResponseError

from crawler.frontier.connection import BATCH, RedisConnection
from crawler.frontier.entries import PageTask, messages_in

# A few beats, so that the note lapses soon after the last worker is connected again.
_NOTE_SECONDS = 3


@dataclass(frozen=True)
class Beat:
    # Redis's clock, in milliseconds.
    now: int
    # Lanes with messages that nobody has received: worth asking whether the broker still holds any.
    unreceived: list[str]
    # The sweep did as much as one call may, and there is more.
    more: bool


def beat(
    redis: RedisConnection,
    worker: str,
    capacity: Mapping[str, int],
    held: Sequence[tuple[str, int]],
    empty_at: Mapping[str, int],
) -> Beat:
    """Renew the leases `held`, as tokens with their attempts, and requeue those that have expired."""
    for start in range(0, max(len(held), 1), BATCH):
        batch = held[start : start + BATCH]
        reply = redis.script("heartbeat", worker=worker, room=capacity, held=batch, empty=empty_at)
    return Beat(reply["now"], list(reply["unreceived"]), reply["more"])


def release(
    redis: RedisConnection, *, serial: str | None = None, counting_down: int = 0
) -> tuple[list[PageTask], float | None]:
    """Lease what has come due. Returns its messages, and the seconds until more is due, if known."""
    reply = redis.script("release", serial=serial, counting_down=counting_down)
    return messages_in(reply), reply["due_in"] / 1000 if "due_in" in reply else None


def report_lost_broker(redis: RedisConnection, address: str) -> None:
    # A full Redis refuses the note, and `status` names that cause instead.
    with suppress(ResponseError):
        redis.command("SET", redis.key("lost-broker"), address, "EX", _NOTE_SECONDS)


def lost_broker(redis: RedisConnection) -> str | None:
    """The address of the broker, if a worker has no connection to it."""
    address = redis.command("GET", redis.key("lost-broker"))
    return address.decode() if address else None


def leave(redis: RedisConnection, worker: str) -> None:
    """Stop counting on a worker's room."""
    redis.script("leave", worker=worker)


def requeue_unstarted(redis: RedisConnection, tokens: Sequence[str]) -> None:
    """Requeue leases whose tasks will never start."""
    for start in range(0, len(tokens), BATCH):
        redis.script("give_back", tokens=tokens[start : start + BATCH])


def remove_dead(redis: RedisConnection, worker: str, *, crashed: bool) -> None:
    """Requeue all that a dead worker held, without waiting for its leases to expire."""
    cursor = None
    while cursor != "0":
        reply = redis.script("leave", worker=worker, is_dead=True, crashed=crashed, cursor=cursor or "0")
        cursor = reply["cursor"]
