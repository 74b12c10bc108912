"""How a process takes a run over from the one before it, whose spider has been lost with its memory."""

import logging
import time

from crawler.engine.worker.drain import Drainer, open_store_of
from crawler.errors import CrawleryError
from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.worker.response_log import ResponseLog, forget_retried
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.features.scrapy.worker.written_files import WrittenFiles
from crawler.model.record import StoreError
from crawler.store import emptying
from crawler.wording import pluralize

log = logging.getLogger(__name__)

# Names in the spider's state. The first is missing until a worker has opened the spider. It is then "1" if
# the run's queue means nothing without that worker's memory, so that a successor must replay, or else "".
_NEEDS_REPLAY = "needs replay"
# See `Step.closings`.
_CLOSINGS = "closings"
# How many workers in a row have died without getting further, and the most requests that one had ended.
_DEATHS, _MOST_ENDED = "deaths", "most ended"
# Without a replay, the frontier singles out the page that kills workers, which takes several deaths.
_MOST_DEATHS_WITH_REPLAY, _MOST_DEATHS = 3, 8
_STORE_RETRY_SECONDS = 2


class Takeover:
    def __init__(self, member: RunMember) -> None:
        self._member, self._membership = member, member.membership
        self._state = self._membership.state()
        self._closings = int(self._state.get(_CLOSINGS, 0))
        self.files = WrittenFiles(self._state, self._closings, self._membership.store_state)

    def prepare_run(self) -> ResponseLog:
        """Empty the run if a fresh spider must fill it again, and return the log that it can do so from."""
        member, responses = self._member, ResponseLog(self._member.run.id)
        if member.at_joining.is_leader:
            self._refuse_endless_deaths()
        # A run that an earlier Crawlery began has requests, but no log, and no item that a pipeline has seen.
        is_older = _NEEDS_REPLAY not in self._state and member.at_joining.discovered > 0
        needs_replay = member.at_joining.is_leader and (is_older or self._state.get(_NEEDS_REPLAY))
        while needs_replay and not member.must_leave:
            try:
                responses, needs_replay = self._empty_run(), False
            except StoreError as error:
                log.warning(
                    "The replay waits for the result store: %s", error, extra={"crawl": member.run.name}
                )
                time.sleep(_STORE_RETRY_SECONDS)
        self.files.watch()
        return responses

    def _refuse_endless_deaths(self) -> None:
        run = self._member.at_joining
        ended, most_ended = run.discovered - run.queued - run.active, int(self._state.get(_MOST_ENDED) or -1)
        deaths = 0 if ended > most_ended else int(self._state.get(_DEATHS, 0)) + 1
        self._membership.store_state(_MOST_ENDED, str(max(ended, most_ended)))
        self._membership.store_state(_DEATHS, str(deaths))
        if deaths >= (_MOST_DEATHS_WITH_REPLAY if self._state.get(_NEEDS_REPLAY) else _MOST_DEATHS):
            raise CrawleryError(
                "the spider's worker keeps dying at the same point, as of a crash or for lack of memory; "
                "see the workers' log, mend that, and resume the crawl"
            )

    def _empty_run(self) -> ResponseLog:
        """Each step is safe to repeat, so this process may itself die between any two."""
        engine, run, membership = self._member.engine, self._member.run, self._membership
        membership.store_state(_NEEDS_REPLAY, "1")
        store = open_store_of(run, engine.store_urls)
        membership.end_leases()
        Drainer(engine.redis, store=store).flush(run.id)
        forget_retried(store, run.id, membership)
        responses = ResponseLog(run.id, store)
        emptying.empty_run(store, run.id)
        membership.empty_run()
        self.files.roll_back(self._member.at_joining.seconds_since_check_in)
        self._member.report_now()
        return responses

    def prepare_spider(self, crawl: Crawl, responses: ResponseLog) -> None:
        self._membership.store_state(_NEEDS_REPLAY, "" if crawl.resumes else "1")
        if crawl.resumes:
            self.files.stop_watching()
        pipelines = crawl.pipelines
        pipelines.closings = self._closings
        pipelines.file_rewriters = frozenset(self.files.rewriters)
        pipelines.file_removers = self.files.removers
        if responses.times:
            count = pluralize(len(responses.times), "stored response")
            message = f"Replaying {count} through a fresh spider"
            if pipelines.by_name and self._closings:
                message += "; a pipeline sees its finished items again only if it begins empty"
            elif pipelines.by_name:
                message += "; a pipeline that writes to another system sees their items again"
            log.warning("%s", message, extra={"crawl": self._member.run.name})

    def note_closing(self) -> None:
        self._membership.store_state(_CLOSINGS, str(self._closings + 1))

    def state_on_leaving(self, *, keeps_log: bool) -> dict[str, str]:
        return {_MOST_ENDED: ""} | ({} if keeps_log else {_NEEDS_REPLAY: ""})
