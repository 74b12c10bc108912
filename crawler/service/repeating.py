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
from crawler.service.plan import Plan


def begins_next_run(cluster: Cluster, run: Run, status: Status, plan: Plan, *, is_run_command: bool) -> bool:
    """This may read the plan's seeds, and then puts them back."""
    if run.config.is_reparse or status.has_lost_results:
        return True
    if status.state != "finished":
        return False
    if is_run_command:
        owes_files = status.fields.undelivered and not status.fields.held_back
        return not (owes_files or _raises_budget(run, status, plan.options))
    # `seed` keeps the options that it is not given.
    merged = Options(**vars(run.config.options) | plan.given_options)
    if _raises_budget(run, status, merged):
        return False
    return (bool(status.queued) and _is_spent(plan.options, status)) or not _has_new_seed(cluster, run, plan)


def _raises_budget(run: Run, status: Status, options: Options) -> bool:
    """Whether these options would get further with a run that a budget has ended."""
    if not status.queued or status.fields.held_back or _is_spent(options, status):
        return False
    # A run does not read its pages again, so it would never find the links that a wider scope takes in.
    old, new = (Coverage.of(one, None, ended_on_budget=False) for one in (run.config.options, options))
    return not old.has_narrower_scope(new)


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
