"""Handing the spider the seeds from commands: URLs, and the one that stands for its own `start`."""

from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.engine.requests import OWN_START
from crawler.features.scrapy.worker.recorder import Recorder
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.model.request import Request


class GivenSeeds:
    def __init__(self, member: RunMember, crawl: Crawl, recorder: Recorder) -> None:
        self._member, self._crawl, self._recorder = member, crawl, recorder
        # How many of them the spider has got, and for how many of those Redis has the requests.
        self._taken = self.recorded = 0
        self._is_adding = False

    def take_new(self) -> None:
        """Call this often. Only the run's leader takes any."""
        if self._is_adding:
            return
        progress = self._member.progress
        if self._recorder.is_empty:
            self.recorded = self._taken
        start = max(self._taken, progress.seeds_taken)
        if progress.is_leader and start < progress.seeds_given:
            seeds = [queued.request for queued in self._member.membership.given_seeds(start)]
            self._add(seeds, start + len(seeds))
        elif self._crawl.is_starting and not progress.is_seeding:
            # A run that an earlier Crawlery began has no given seeds.
            needs_start = progress.is_leader and not progress.seeds_given
            self._add([Request(OWN_START)] if needs_start else [], start)

    def _add(self, seeds: list[Request], taken: int) -> None:
        async def add() -> None:
            self._crawl.is_starting = True
            for seed in seeds:
                await self._crawl.add_seed(seed, self._recorder.is_behind)
            self._taken, self._crawl.is_starting, self._is_adding = taken, False, False

        self._is_adding = True
        event_loop().start(add()).add_done_callback(lambda adding: self._member.guarded(adding.result))
