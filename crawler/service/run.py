"""The life of a run.

    definition ──► plan ──► seeding ──► crawling ──► finishing ──┬─► published ──► outputs
                                                                 └─► held back

Workers do the crawling and the finishing. So `seed` stops after seeding, and `wait` gives only the summary.
"""

from typing import TYPE_CHECKING

from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import WorkerOptions
from crawler.service import outputs
from crawler.service.definition import Definition
from crawler.service.local_run import LocalRun
from crawler.service.observer import Observer
from crawler.service.plan import make_plan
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
    plan = make_plan(definition, spider)
    outputs.check_for_crawl(definition, plan)
    cluster.prepare_for_work()

    # Start the workers, and begin the next run or continue the current one.
    with LocalRun(cluster, plan, workers, new_run=new_run, serial=serial) as local:
        observer.on_start(local.run.name, local.run.number, is_resumed=local.run.version > 1)
        try:
            for status in local.seed(observer.check_for_stop):
                observer.on_progress(describe_run(cluster, status))
            observer.on_seeded()
            # Each page is a task: see engine/pipeline.py. After the last one, finishing.py checks the
            # result store against the frontier's counts, judges the run, and publishes it if it is healthy.
            for status in local.crawl(observer.check_for_stop):
                observer.on_progress(describe_run(cluster, status))
        except KeyboardInterrupt:
            observer.on_interrupt()
        status = local.shut_down()

    # This is imported late, since the store's queries would delay the start by a quarter of a second.
    from crawler.service.ending import conclude

    return conclude(cluster, local.run, status, definition, observer, marks_files_written=marks_files_written)
