"""The process beside a machine's workers that does the jobs, so that none of them slows a page down."""

import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.frontier.redis import jobs
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerEnvironment
from crawler.service.jobs.notices.store_outage import StoreOutage
from crawler.service.jobs.runner import POLL_SECONDS, REVIEW_SECONDS, JobRunner
from crawler.service.jobs.seeder import exit_with_parent
from crawler.store.jobs import definitions
from crawler.store.store import Store

# A job that needs Redis fails after this long, and is tried again.
_REDIS_PATIENCE_SECONDS = 3
# By the id of each store that has a thread, that thread's cluster. Two URLs may lead to one store.
_served: dict[str, Cluster] = {}


def _keep_finding_stores(settings: Settings, spider_folders: list[Path]) -> None:
    """Each store gets a thread, so that one which does not answer holds up no other."""
    threads: dict[str, threading.Thread] = {}
    with Cluster(settings, patience=0) as cluster:
        while True:
            urls = [settings.store_url] if settings.may_have_store else []
            with suppress(CrawleryError):
                urls += jobs.store_urls(cluster.redis).values()
            for url in urls:
                if not (url in threads and threads[url].is_alive()):
                    arguments = [replace(settings, store=url), spider_folders]
                    threads[url] = threading.Thread(target=_do_jobs, args=arguments, daemon=True)
                    threads[url].start()
            time.sleep(0.5)


def _do_jobs(settings: Settings, spider_folders: list[Path]) -> None:
    with Cluster(settings, patience=_REDIS_PATIENCE_SECONDS) as cluster, suppress(CrawleryError):
        store = cluster.configured_store(create=False)
        if _served.setdefault(store.id, cluster) is cluster:
            try:
                _serve(cluster, store, spider_folders)
            finally:
                del _served[store.id]
    # The store may be a file on another machine, or be down.
    time.sleep(REVIEW_SECONDS)


def _serve(cluster: Cluster, store: Store, spider_folders: list[Path]) -> None:
    outage, review_at = StoreOutage(cluster, store), 0.0
    with closing(JobRunner(cluster, store, spider_folders=spider_folders)) as runner:
        while not store.database.was_replaced():
            try:
                runner.step()
                if job_error := runner.recent_store_error():
                    outage.note_failure(job_error)
                elif time.monotonic() >= review_at:
                    review_at = time.monotonic() + REVIEW_SECONDS
                    outage.note_success()
                    _announce_again(cluster, store)
            except StoreError as error:
                outage.note_failure(error)
                time.sleep(1)
            time.sleep(POLL_SECONDS)


def _announce_again(cluster: Cluster, store: Store) -> None:
    """Redis may have lost its data, and the store must still be found by workers that start later."""
    if definitions.has_jobs(store):
        with suppress(CrawleryError):
            if store.id not in jobs.store_urls(cluster.redis):
                jobs.set_store_url(cluster.redis, store.id, store.url)


if __name__ == "__main__":
    environment = WorkerEnvironment.read()
    log_to_stderr(sys.argv[1], environment.log_json)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _keep_finding_stores(Settings.resolve(), [Path(folder) for folder in environment.spiders])
