"""What all of the console's calls share."""

import time

from crawler.frontier.redis.workers import LiveWorker, live_workers
from crawler.runtime.doctor import examine
from crawler.runtime.machine_checks import Diagnosis
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.service.console.background import Background
from crawler.service.console.comparison import ChangeCounter
from crawler.service.console.picker import Picker
from crawler.service.console.sample import SampleCrawl


class Console:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.background = Background(backend.cluster)
        self.change_counter = ChangeCounter(self.background, backend.store)
        self.picker, self.sample = Picker(backend), SampleCrawl(backend)

    def workers(self) -> list[LiveWorker]:
        return live_workers(self.backend.cluster.redis)

    def diagnoses(self, caller: Caller) -> list[Diagnosis] | None:
        """`doctor`'s checks. None while they are being made, which includes starting a browser."""
        caller.require_operator("see the checks, which name the server's files and addresses")
        settings = self.backend.cluster.settings
        return self.background.result(
            "doctor", time.monotonic(), lambda: [*examine(settings)], may_be_stale=True
        )
