"""Committed results on their way to the result store."""

import json
from dataclasses import dataclass

from crawler.frontier.connection import BATCH, RedisConnection
from crawler.frontier.entries import QueuedRequest
from crawler.model.capture import Capture
from crawler.model.record import Commit, Record

_BATCH_BYTES = 8_000_000


def pack(delivery: Commit) -> tuple[bytes, bytes]:
    """A line about the page, its record, and a line for each item; then the files and the archived body."""
    sizes = {name: len(content) for name, content in delivery.files.items()}
    about: list[object] = [delivery.referrer, delivery.refusals, sizes]
    blobs = list(delivery.files.values())
    if delivery.capture:
        about.append(delivery.capture.to_json())
        blobs.append(delivery.capture.packed)
    head = json.dumps(about)
    lines = [head, delivery.record.to_json() if delivery.record else "", *delivery.items]
    return "\n".join(lines).encode("utf-8", "surrogatepass"), b"".join(blobs)


def _unpack(stream_id: bytes, fields: dict[bytes, bytes]) -> Commit:
    head, record, *items = fields[b"payload"].decode("utf-8", "surrogatepass").split("\n")
    referrer, refusals, sizes, *archived = json.loads(head)
    refusals += [
        (QueuedRequest.decode(entry).url, reason) for entry, reason in json.loads(fields[b"refused"])
    ]
    files, offset = {}, 0
    for name, size in sizes.items():
        files[name] = fields[b"files"][offset : offset + size]
        offset += size
    # A stream id starts with Redis's clock, so it keeps growing even after Redis has lost its last writes.
    millisecond, within = map(int, stream_id.split(b"-"))
    return Commit(
        millisecond << 20 | within,
        Record.from_json(record) if record else None,
        items,
        [(url, reason) for url, reason in refusals],
        referrer,
        files,
        Capture.from_json(archived[0], fields[b"files"][offset:]) if archived else None,
    )


@dataclass(frozen=True)
class Batch:
    deliveries: list[Commit]
    # What to tell the frontier once they are in the store.
    receipt: dict[str, object]


@dataclass(frozen=True)
class Backlog:
    # False while another drainer is at work.
    my_turn: bool = False
    committed: int = 0
    backlog: int = 0
    bytes: int = 0
    # The run has finished and used up its requests.
    complete: bool = False
    # Nothing more will come unless the run is resumed.
    idle: bool = True


def look(redis: RedisConnection, run: str, drainer: str, *, reached: bool, insist: bool) -> Backlog:
    """Offer to drain. `reached` says that this drainer has the store open; `insist` takes the turn."""
    return Backlog(**redis.script("drain", run=run, drainer=drainer, reached=reached, insist=insist))


def take(redis: RedisConnection, run: str, waiting: Backlog) -> Batch | None:
    """The oldest results, which stay in the outbox until they are confirmed."""
    count = min(BATCH, 1 + waiting.backlog * _BATCH_BYTES // max(waiting.bytes, 1))
    entries = redis.command("XRANGE", redis.key("run", run, "outbox"), "-", "+", "COUNT", count)
    if not entries:
        return None
    last_id, last = entries[-1]
    receipt = {"through": last_id.decode(), "count": int(last[b"count"]), "bytes": int(last[b"bytes"])}
    return Batch([_unpack(*entry) for entry in entries], receipt)


def confirm(redis: RedisConnection, run: str, drainer: str, batch: Batch) -> None:
    redis.script("drain", run=run, drainer=drainer, **batch.receipt)


def report_problem(redis: RedisConnection, run: str, drainer: str, problem: str) -> None:
    redis.script("drain", run=run, drainer=drainer, store_problem=problem)
