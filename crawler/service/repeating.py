"""Whether a command continues a crawl's current run, or begins the next. docs/running.md has the table."""

import pickle
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import IO

from crawler.engine import seeding
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.coverage import Coverage
from crawler.model.request import Request
from crawler.options import Options
from crawler.runtime.cluster import Cluster
from crawler.runtime.run_health import readable_healths
from crawler.service.definition import Checks
from crawler.service.plan import Plan, is_same_command


def begins_next_run(cluster: Cluster, run: Run, status: Status, plan: Plan, *, is_run_command: bool) -> bool:
    """This may read the plan's seeds, and then puts them back."""
    if run.config.is_reparse or status.has_lost_results:
        return True
    if status.state != "finished":
        return False
    if is_run_command:
        has_unwritten_files = status.fields.has_unwritten_files and not status.fields.held_back
        return not (has_unwritten_files or _goes_further(cluster, run, status, plan, plan.options))
    # `seed` keeps the options that it is not given.
    if _goes_further(cluster, run, status, plan, Options(**vars(run.config.options) | plan.given_options)):
        return False
    repeats_budget = bool(status.queued) and _is_spent(plan.options, status)
    # A spider's start may give a new seed each night, and its other pages must be fetched again all the same.
    repeats_start = plan.uses_default_start and is_same_command(plan.start_digest, run.config.start_digest)
    return repeats_budget or repeats_start or not _has_new_seed(cluster, run, plan)


def _goes_further(cluster: Cluster, run: Run, status: Status, plan: Plan, options: Options) -> bool:
    """Whether a run that a budget has ended should be continued with these options."""
    if not status.queued or status.fields.held_back or _is_spent(options, status):
        return False
    # A run does not read its pages again, so it would never find the links that a wider scope takes in.
    old, new = (Coverage.of(one, None, ended_on_budget=False) for one in (run.config.options, options))
    if old.narrowings(new):
        return False
    if not (health := readable_healths(cluster, {run.id: status}).get(run.id)):
        return True
    if not health.is_healthy and Checks.from_json(status.fields.checks).holds_back:
        return False
    # The pages of a trial may be hours old, or come from a spider that was being edited. So the full crawl
    # must not take them over.
    has_budget = options.max_pages is not None or options.max_time is not None
    return not health.is_trial or (has_budget and plan.spider.source.digest == run.config.spider.digest)


def _is_spent(options: Options, status: Status) -> bool:
    is_out_of_pages = options.max_pages is not None and status.pages >= options.max_pages
    # Redis counts whole milliseconds.
    return is_out_of_pages or (options.max_time is not None and status.elapsed >= options.max_time - 0.001)


def _has_new_seed(cluster: Cluster, run: Run, plan: Plan) -> bool:
    """Seeds may come from stdin and be too many for memory, so those that were read wait in a file."""
    spool, unread = tempfile.TemporaryFile(), plan.seeds  # noqa: SIM115 (reading it back closes it)

    def spooled() -> Iterator[Request]:
        for seed in unread:
            pickle.dump(seed, spool)
            yield seed

    found = seeding.has_new_seed(cluster.redis, run, spooled())
    plan.seeds = chain(_read_back(spool), unread)
    return found


def _read_back(spool: IO[bytes]) -> Iterator[Request]:
    with spool:
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield pickle.load(spool)
