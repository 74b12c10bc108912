"""The transactional outbox: a commit waits in a Redis stream until the result store has it."""

import json
from dataclasses import dataclass

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, Key
from crawler.model.capture import Capture
from crawler.model.item import FileLink, Item
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Commit, Record

BATCH_BYTES = 8_000_000

_read_json_prefix = json.JSONDecoder().raw_decode


def pack(commit: Commit) -> tuple[bytes, bytes]:
    """A commit's two fields in the stream.

    The first has lines of JSON: one about the page, its record, and one for each item. The second has the
    saved files and the archived body, joined together.
    """
    sizes = {name: len(content) for name, content in commit.files.items()}
    about: list[object] = [commit.referrer, commit.refusals, sizes]
    blobs = list(commit.files.values())
    if capture := commit.capture:
        about += [capture.to_json(), len(capture.packed)]
        blobs += [capture.packed, capture.packed_rendering]
    if commit.attachments:
        about[3:] = [*(about[3:] or [None, 0]), commit.attachments]
    record = commit.record.to_json() if commit.record else ""
    lines = [json.dumps(about), record, *map(_item_line, commit.items)]
    return "\n".join(lines).encode("utf-8", "surrogatepass"), b"".join(blobs)


def _item_line(item: str) -> str:
    """An item's JSON. If there is more to say about the item, an array goes in front."""
    return json.dumps([item.type_name, item.key, item.file_links]) + item if isinstance(item, Item) else item


def _item_from(line: str) -> str:
    if not line.startswith("["):
        return line
    (type_name, key, file_links), end = _read_json_prefix(line)
    return Item.of(line[end:], type_name, key, tuple(map(FileLink._make, file_links)))


def _capture(blobs: bytes, text: str, body_size: int | None) -> Capture:
    """Redis format 1 gave no size, since the body was the only blob."""
    size = len(blobs) if body_size is None else body_size
    return Capture.from_json(text, blobs[:size], blobs[size:])


def _unpack(stream_id: bytes, fields: dict[bytes, bytes]) -> Commit:
    about, record, *items = fields[b"payload"].decode("utf-8", "surrogatepass").split("\n")
    referrer, refusals, sizes, *optional = json.loads(about)
    capture, body_size, attachments = [*optional, None, None, None][:3]
    refusals += [
        (QueuedRequest.decode(entry).url, reason) for entry, reason in json.loads(fields[b"refused"])
    ]
    files, offset = {}, 0
    for name, size in sizes.items():
        files[name] = fields[b"files"][offset : offset + size]
        offset += size
    # A stream id starts with Redis's clock, so it keeps growing even after Redis has lost its last writes.
    millisecond, counter = map(int, stream_id.split(b"-"))
    return Commit(
        millisecond << 20 | counter,
        Record.from_json(record) if record else None,
        list(map(_item_from, items)),
        [(url, reason) for url, reason in refusals],
        referrer,
        files,
        _capture(fields[b"files"][offset:], capture, body_size) if capture else None,
        attachments or {},
    )


@dataclass(frozen=True)
class Backlog:
    # False while another process is draining.
    may_drain: bool = False
    # How many commits the run has ever made, how many are still in the outbox, and the size of those.
    committed: int = 0
    waiting: int = 0
    bytes: int = 0
    # All of its requests have ended, but no process has checked and judged the run yet.
    needs_finishing: bool = False
    # The run has finished, and has no request left in its queue.
    is_complete: bool = False
    # Nothing more will come unless the run is resumed.
    is_idle: bool = True
    # Its queues are large, or have spilled.
    may_need_spilling: bool = False


@dataclass(frozen=True)
class Batch:
    commits: list[Commit]
    # The stream id of the last of them, and the run's totals of commits and bytes up to there.
    last_id: str
    total_commits: int
    total_bytes: int


def offer_to_drain(
    redis: RedisConnection, run_id: str, drainer: str, *, has_store: bool, force: bool
) -> Backlog:
    """`has_store` says that this drainer has the result store open. `force` takes over from another."""
    return Backlog(**redis.script("drain", run=run_id, drainer=drainer, has_store=has_store, force=force))


def read(redis: RedisConnection, run_id: str, backlog: Backlog) -> Batch | None:
    """The oldest commits, which stay in the outbox until they are confirmed."""
    count = min(BATCH, 1 + backlog.waiting * BATCH_BYTES // max(backlog.bytes, 1))
    entries = redis.command("XRANGE", redis.key(Key.OUTBOX, run=run_id), "-", "+", "COUNT", count)
    if not entries:
        return None
    last_id, last = entries[-1]
    commits = [_unpack(*entry) for entry in entries]
    return Batch(commits, last_id.decode(), int(last[b"count"]), int(last[b"bytes"]))


def confirm(
    redis: RedisConnection, run_id: str, drainer: str, batch: Batch, duplicate_items: int = 0
) -> None:
    """`duplicate_items` is the store's total for the run, now that it holds the batch."""
    redis.script(
        "drain",
        run=run_id,
        drainer=drainer,
        last_id=batch.last_id,
        total_commits=batch.total_commits,
        total_bytes=batch.total_bytes,
        duplicate_items=duplicate_items,
    )


def report_problem(redis: RedisConnection, run_id: str, drainer: str, problem: str) -> None:
    redis.script("drain", run=run_id, drainer=drainer, store_problem=problem)
