"""Delivering to a webhook: each run's items as they are stored, then its changes, and then its end."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import requests
from sqlalchemy import Connection

from crawler.engine.run_hooks import health_of, proves_removals
from crawler.export.rows import KeyedItem
from crawler.export.webhook import events
from crawler.export.webhook.differences import Batch, find_differences
from crawler.model.record import StoredRun
from crawler.service import webhooks
from crawler.service.backlog import mark_of
from crawler.service.guarded_outputs import session_for
from crawler.service.jobs.sender import Sender, why_it_replaces_nothing
from crawler.service.stored import open_stored
from crawler.store.jobs import sent

# Until a run's changes have all been sent, the receiver equals no run, and the cursor has this in its place.
_BETWEEN_RUNS = "between runs"


class WebhookSender(Sender):
    max_items, max_bytes = events.MAX_ITEMS, events.MAX_BYTES

    @cached_property
    def _session(self) -> requests.Session:
        return session_for(self.destination)

    def close(self) -> None:
        self._session.close()

    def transmit(self, message: str) -> None:
        webhooks.post(self._session, self.destination, events.Event(*message.split(" ", 1)))

    def take_items(self, run: StoredRun, rows: Sequence[KeyedItem], **moves: Any) -> None:
        self.send(" ".join(events.items(run, rows)), unconfirmed_items=len(rows), **moves)

    def take_ending(self, run: StoredRun, **moves: Any) -> None:
        written = [(self.destination.shown, self.cursor.items, "item")]
        self._send_end(run, is_published=not why_it_replaces_nothing(run), written=written, **moves)

    def take_published(self, run: StoredRun) -> None:
        self._send_end(run, is_published=True)

    def _send_end(self, run: StoredRun, *, is_published: bool, **moves: Any) -> None:
        opened = open_stored(self.store, run)
        if is_published:
            self._send_changes(run, may_remove=proves_removals(opened))
            moves["published"] = mark_of(run)
        self.send(" ".join(events.finished(run, health_of(opened), is_applied=is_published)), **moves)

    def _send_changes(self, run: StoredRun, *, may_remove: bool) -> None:
        with find_differences(self.store, self.delivery.id, run.id, may_remove=may_remove) as differences:
            for batch in differences.removals():
                self._send_batch(run, batch)
            with self.lease.updating(pending=None) as connection:
                sent.save_manifest(connection, self.delivery.id, differences.manifest_parts())
            for batch in differences.additions_and_edits():
                self._send_batch(run, batch)

    def _send_batch(self, run: StoredRun, batch: Batch) -> None:
        def note_rows(connection: Connection) -> None:
            sent.replace(self.store, connection, self.delivery.id, batch.old_keys, batch.new_rows)

        self.send(" ".join(events.changes(run, batch.changes)), note_rows, published=_BETWEEN_RUNS)
