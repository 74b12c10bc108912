"""How a worker that was started for one run loads that run's spider and joins it."""

import logging
import os
import time
from contextlib import suppress

from crawler.engine.worker.dedicated import DedicatedSpider
from crawler.engine.worker.engine import DedicatedWork, Engine
from crawler.errors import CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.dedicated import Membership, Report, WorkerNotWanted

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


def join_run(engine: Engine, run_id: str) -> DedicatedWork:
    """Wait until the spider can be loaded here. The process ends if the run turns out not to need it."""
    logged_problem = None
    with suppress(WorkerNotWanted):
        while (run := runs.load(engine.redis, run_id)) and run.state == "running":
            try:
                spider = engine.crawls.find_spider(run)
            except CrawleryError as error:
                Membership(engine.redis, run_id, engine.worker).check_in(Report(spider_problem=str(error)))
                if str(error) != logged_problem:
                    logged_problem = str(error)
                    log.warning("%s", error, extra={"crawl": run.name})
                time.sleep(_RETRY_SECONDS)
            else:
                assert isinstance(spider, DedicatedSpider)
                engine.dedicated = spider.join(engine, run)
                return engine.dedicated
    os._exit(0)
