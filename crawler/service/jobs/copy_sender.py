"""Delivering to an output that is a copy of one run: a table, an S3 object, a file, a folder or a mirror."""

from collections.abc import Sequence
from typing import Any

from crawler.export.rows import KeyedItem
from crawler.export.table import live
from crawler.model.delivery import Kind
from crawler.model.record import StoredRun
from crawler.runtime.variables import expand
from crawler.service import outputs
from crawler.service.backlog import is_for_each_run, mark_of
from crawler.service.guarded_outputs import target_of
from crawler.service.jobs.sender import Sender, why_it_replaces_nothing
from crawler.service.stored import open_stored


class CopySender(Sender):
    max_items, max_bytes = 2000, 4_000_000

    def wants_items(self, run: StoredRun) -> bool:
        return self.destination.is_live and run is self.runs[-1] and not run.ending

    def take_items(self, run: StoredRun, rows: Sequence[KeyedItem], **moves: Any) -> None:
        # The cursor notes first that the table has left the published run, in case this process is killed.
        if not self.cursor.has_live_rows:
            self.pass_over(has_live_rows=True)
            self.lease.update(cursor=self.cursor.to_json())
        live.write_rows(expand(target_of(self.destination)), run.crawl, rows)
        self.move(**moves)

    def take_ending(self, run: StoredRun, **moves: Any) -> None:
        published, reason = self.published_run(), why_it_replaces_nothing(run)
        # Whoever gives a trial a new output wants to see what the trial makes.
        is_first_try = run.ending and run.ending.verdict == "trial" and not self.cursor.published
        if published and published.number > run.number and not is_for_each_run(self.destination):
            self.pass_over(**moves)
        elif not reason:
            self._write(run, published=mark_of(run), why_left_alone=None, **moves)
        elif published and self.cursor.has_live_rows:
            self._write(published, published=mark_of(published), why_left_alone=reason, **moves)
        elif published and not is_first_try and not self._exists():
            self._write(published, published=mark_of(published), why_left_alone=None, **moves)
        elif run.ending and run.ending.verdict != "lost" and not self._exists():
            self._write(run, why_left_alone=None, **moves)
        else:
            self.pass_over(why_left_alone=reason, **moves)

    def _exists(self) -> bool:
        return outputs.exists(self.delivery.crawl, target_of(self.destination))

    def take_published(self, run: StoredRun) -> None:
        self._write(run, published=mark_of(run), why_left_alone=None)

    def _write(self, run: StoredRun, **moves: Any) -> None:
        target, is_mirror = target_of(self.destination), self.destination.kind == Kind.MIRROR
        targets, mirror = ([], target) if is_mirror else ([target], None)
        written = outputs.write(open_stored(self.store, run), targets, mirror, self.lease.check)
        self.move(
            written=[(one.target, one.count, one.noun) for one in written], has_live_rows=False, **moves
        )
