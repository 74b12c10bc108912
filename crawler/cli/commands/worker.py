import logging
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from crawler.cli.flag_groups import settings_flags, worker_flags
from crawler.runtime.cluster import Cluster
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.runtime.supervision.job_process import JobProcess
from crawler.runtime.supervision.supervisor import Supervisor
from crawler.wording import pluralize


@worker_flags
@settings_flags
def worker(workers: WorkerOptions, settings: Settings) -> None:
    workers = replace(workers, spiders=workers.spiders or (Path.cwd(),))
    log_to_stderr(workers.log_level, workers.log_json)
    logger = logging.getLogger("crawlery.worker")
    logger.setLevel(logging.INFO)
    with Cluster(settings) as cluster:
        cluster.prepare_for_work()
        folders = [str(folder) for folder in workers.spiders]
        with closing(Supervisor(cluster, workers)) as supervisor:
            logger.info(
                "Running %s, with spiders from %s",
                pluralize(workers.worker_count, "worker"),
                ", ".join(folders),
            )
            with (
                closing(JobProcess(settings, folders, workers.log_level, workers.log_json)),
                suppress(KeyboardInterrupt),
            ):
                supervisor.keep_running()
            logger.info("Leaving once the pages in flight have finished. Ctrl-C again leaves at once.")
            supervisor.shut_down()
