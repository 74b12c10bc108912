"""The life of a run.

    definition ──► plan ──► seeding ──► crawling ──► finishing ──┬─► published ──► outputs
                                                                 └─► held back

Workers do the crawling and the finishing, and jobs/ delivers the outputs. So `seed` stops after seeding, and
`wait` only watches.
"""

from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from crawler.frontier.redis.runs import Run
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import WorkerOptions
from crawler.service.defining import Defining
from crawler.service.definition import Definition
from crawler.service.local_run import LocalRun
from crawler.service.observer import Observer
from crawler.service.queries.status import describe_run
from crawler.spiders.spider import Spider

if TYPE_CHECKING:
    from crawler.service.queries.summary import Summary


def run_crawl(
    cluster: Cluster,
    definition: Definition,
    workers: WorkerOptions,
    observer: Observer,
    *,
    new_run: bool = False,
    serial: bool = False,
    spider: Spider | None = None,
    marks_files_written: bool = True,
) -> "Summary":
    # Load the spider, and refuse now whatever would fail later.
    defining = Defining(cluster, definition, spider, is_run_command=True)
    cluster.prepare_for_work()

    with ExitStack() as deliveries:
        # Start the workers, and begin the next run or continue the current one.
        with LocalRun(cluster, defining.plan, workers, new_run=new_run, serial=serial) as local:
            observer.on_start(local.run.name, local.run.number, is_resumed=local.run.version > 1)
            if defining.save(local.run):
                deliveries.enter_context(_delivering(cluster, local.run))
            try:
                for status in local.seed(observer.check_for_stop):
                    observer.on_progress(describe_run(cluster, status))
                observer.on_seeded()
                # Each page is a task: see engine/pipeline.py. After the last one, finishing.py checks the
                # store against the frontier's counts, judges the run, and publishes it if it is healthy.
                for status in local.crawl(observer.check_for_stop):
                    observer.on_progress(describe_run(cluster, status))
            except KeyboardInterrupt:
                observer.on_interrupt()
            status = local.shut_down()

        # This is imported late, since the store's queries would delay the start by a quarter of a second.
        from crawler.service.ending import OwnOutputs, conclude

        own = OwnOutputs(defining.files, definition.mirror, defining.delivered, marks_files_written)
        return conclude(cluster, local.run, status, observer, own)


def _delivering(cluster: Cluster, run: Run) -> AbstractContextManager[None]:
    """Do the crawl's deliveries in the background, as a worker's job process would."""
    from crawler.service.jobs.runner import JobRunner

    return JobRunner(cluster, cluster.store_of(run), crawl=run.name).in_background()
