"""Sending Redis the requests and the results that no task commits."""

import threading
from collections import deque
from collections.abc import Callable

from crawler.features.scrapy.engine.visit import Scheduled, Visit
from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.protocol import Outcome
from crawler.frontier.redis.dedicated import Membership
from crawler.frontier.redis.layout import BATCH
from crawler.model.queued_request import QueuedRequest, Send
from crawler.options import Options

# The event loop holds back while this many are waiting.
_MOST_WAITING = 2 * BATCH
_MOST_WAITING_VISITS = 100


class Recorder:
    """Any thread may add to it. One thread calls `record_next` again and again, so the order is kept."""

    def __init__(
        self, membership: Membership, send: Send, outcome_of: Callable[[Visit], Outcome], options: Options
    ) -> None:
        self._options = options
        self._membership, self._send, self._outcome_of = membership, send, outcome_of
        # An entry stays here until Redis has it.
        self._waiting: deque[Scheduled | Visit] = deque()
        self._visits_added = self._visits_recorded = 0
        self._added = threading.Event()

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    def is_behind(self) -> bool:
        return (
            len(self._waiting) > _MOST_WAITING
            or self._visits_added - self._visits_recorded > _MOST_WAITING_VISITS
        )

    def add(self, entry: Scheduled | Visit) -> None:
        """Only the event loop adds visits."""
        self._visits_added += isinstance(entry, Visit)
        self._waiting.append(entry)
        self._added.set()

    def record_next(self, timeout: float) -> None:
        """Record the oldest visit, with the requests that were scheduled before it."""
        self._added.clear()
        if not self._waiting and not self._added.wait(timeout):
            return
        candidates: list[Candidate] = []
        seeds, outcome, count = SeedBatch(), None, 0
        while outcome is None and count < min(len(self._waiting), BATCH):
            entry, count = self._waiting[count], count + 1
            _note_if_seed(entry.queued, seeds, self._options)
            if isinstance(entry, Scheduled):
                candidates.append(entry.candidate())
            else:
                outcome = self._outcome_of(entry)
        self._send(self._membership.record(candidates, seeds, outcome))
        self._visits_recorded += outcome is not None
        for _ in range(count):
            self._waiting.popleft()


def _note_if_seed(queued: QueuedRequest, seeds: SeedBatch, options: Options) -> None:
    if queued.role == "seed":
        seeds.grant_access(queued.request, options)
