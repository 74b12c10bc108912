"""Posting to a webhook for a command. jobs/webhook_sender.py follows a crawl from run to run."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import requests

from crawler.engine.run_hooks import health_of
from crawler.errors import Unavailable
from crawler.export.rows import KeyedItem, all_rows
from crawler.export.webhook import events, posting
from crawler.model.delivery import Destination
from crawler.model.record import Written
from crawler.runtime.variables import expand
from crawler.service.guarded_outputs import session_for
from crawler.service.publishing import published_number
from crawler.store.open_run import OpenRun
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import snapshot

_PAUSE_SECONDS = 1, 2, 4


def post(session: requests.Session, destination: Destination, event: events.Event) -> None:
    posting.post(session, expand(destination.target), expand(destination.secret or ""), event)


def check(crawl: str, destination: Destination) -> None:
    try:
        with session_for(destination) as session:
            post(session, destination, events.ping(crawl))
    except Unavailable as error:
        raise Unavailable(f'{error}; a webhook must answer the signed event "ping" with a 2xx') from None


def send_run(run: OpenRun, destination: Destination) -> Written:
    """Send a run's items and its end. The published run's items are also sent as changes that add them."""
    all_runs = run.store.runs(run.name)
    stored = next(one for one in all_runs if one.id == run.id)
    is_published, count = published_number(all_runs) == run.number and not run.loss, 0
    with requests.Session() as session:
        send = partial(_post_patiently, session, destination)
        for rows in _batches(run):
            send(events.items(stored, rows))
            count += len(rows)
        for rows in _batches(run) if is_published else ():
            send(
                events.changes(
                    stored,
                    (events.change(key, item.url, item.type, [], None, item.data) for key, item in rows),
                )
            )
        send(events.finished(stored, health_of(run), is_applied=is_published))
    return Written(destination.shown, count, "item")


def _post_patiently(session: requests.Session, destination: Destination, event: events.Event) -> None:
    for pause in _PAUSE_SECONDS:
        with suppress(Unavailable):
            return post(session, destination, event)
        time.sleep(pause)
    return post(session, destination, event)


def _batches(run: OpenRun) -> Iterator[list[KeyedItem]]:
    with scratch_database() as scratch, snapshot(run.store, run.id) as taken:
        yield from events.in_batches(
            all_rows(taken, scratch), lambda row: len(row.item.url) + len(row.item.data)
        )
