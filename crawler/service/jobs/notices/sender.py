"""Delivering notices. Each trouble is told once when it begins, and once when it is over."""

import json
from typing import Any

from crawler.model.record import StoredRun
from crawler.runtime.cluster import Cluster
from crawler.service import notices
from crawler.service.jobs.notices import of_runs
from crawler.service.jobs.notices.troubles import BROKEN_RUN, Troubles
from crawler.service.jobs.sender import Sender
from crawler.service.notices import Notice


class NoticeSender(Sender):
    def __init__(self, cluster: Cluster, troubles: Troubles, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._cluster, self._troubles = cluster, troubles

    def transmit(self, message: str) -> None:
        notices.send(self.destination.target, Notice(*json.loads(message)))

    def catch_up(self) -> None:
        super().catch_up()
        begun, over = self._troubles.news(self.delivery.crawl, self.cursor.told)
        for name in over:
            self._tell_of_recovery(name, self._troubles.recovery_from(self.delivery.crawl, name))
        for name, trouble in begun.items():
            self.send(json.dumps(trouble.notice), told=self.cursor.told | {name: trouble.subject})

    def take_ending(self, run: StoredRun, **moves: Any) -> None:
        ending = run.ending
        # Whoever has begun a trial by hand, or has made an ended run into one, is watching it.
        is_by_hand = run.due_at is None or (self.cursor.ended or "").startswith(run.id)
        if not ending or (ending.verdict == "trial" and is_by_hand):
            return self.pass_over(**moves)
        if ending.verdict != "healthy":
            if self.cursor.told.get(BROKEN_RUN) != ending.verdict:
                notice = of_runs.broken(self._cluster, self.store, run)
                self.send(json.dumps(notice), told=self.cursor.told | {BROKEN_RUN: ending.verdict})
        elif run.publication and BROKEN_RUN in self.cursor.told:
            self._tell_of_recovery(BROKEN_RUN, of_runs.recovered(self.store, run))
        wants_digest = (
            self.destination.tells_changes and run.publication and run.number > self.cursor.digested_run
        )
        if wants_digest and (
            digest := of_runs.digest(self.store, run, self.runs, self.destination.ignored_fields)
        ):
            self.send(json.dumps(digest), digested_run=run.number)
        return self.pass_over(**moves)

    def _tell_of_recovery(self, name: str, notice: Notice | None) -> None:
        others = {key: value for key, value in self.cursor.told.items() if key != name}
        if notice:
            self.send(json.dumps(notice), told=others)
        else:
            self.pass_over(told=others)
