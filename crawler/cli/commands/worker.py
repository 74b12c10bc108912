import logging
import time
from contextlib import closing
from dataclasses import replace
from math import inf
from pathlib import Path

from crawler.cluster.cluster import Cluster
from crawler.cluster.logs import log_to_stderr
from crawler.cluster.settings import Settings, WorkerOptions
from crawler.cluster.supervision.supervisor import Supervisor
from crawler.wording import pluralize


def worker(worker_options: WorkerOptions, settings: Settings) -> None:
    worker_options = replace(worker_options, spiders=worker_options.spiders or (Path.cwd(),))
    log_to_stderr(worker_options.log_level, worker_options.log_json)
    logger = logging.getLogger("crawlery.worker")
    logger.setLevel(logging.INFO)
    with (
        Cluster(settings, create=True) as cluster,
        closing(Supervisor(cluster, worker_options)) as supervisor,
    ):
        # Workers wait out a Redis outage of any length, except while they shut down.
        cluster.redis.timeout = inf
        for warning in cluster.warnings:
            logger.warning("%s", warning)
        folders = ", ".join(map(str, worker_options.spiders))
        logger.info(
            "Running %s, with spiders from %s", pluralize(worker_options.worker_count, "worker"), folders
        )
        try:
            logged_problem = None
            while True:
                supervisor.check()
                if supervisor.browser_problem is not logged_problem:
                    logged_problem = supervisor.browser_problem
                    logger.warning("%s", logged_problem)
                time.sleep(0.2)
        except KeyboardInterrupt:
            logger.info("Leaving once the pages in flight have finished. Ctrl-C again leaves at once.")
        cluster.redis.timeout = 0
        supervisor.shut_down()
