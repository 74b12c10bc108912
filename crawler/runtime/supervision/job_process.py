"""Keeping the process for schedules and deliveries running beside the workers, once there are any."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crawler.errors import CrawleryError
from crawler.frontier.redis import jobs
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings, WorkerEnvironment
from crawler.runtime.supervision.processes import inherited_environment

log = logging.getLogger(__name__)

_MODULE = "crawler.service.jobs.process"
_POLL_SECONDS = 0.25
# Redis names the stores that have jobs, unless it has lost its data. So the worker's own is asked too.
_FIRST_STORE_CHECK_SECONDS, _STORE_CHECK_SECONDS = 5, 60


class JobProcess:
    def __init__(
        self, settings: Settings, spider_folders: Sequence[str], log_level: str, log_json: bool
    ) -> None:
        # With its URL given, the embedded Redis is not kept alive by this.
        self._settings = replace(settings, redis=settings.redis_url)
        self._command = [sys.executable, "-P", "-m", _MODULE, log_level]
        self._variables = WorkerEnvironment(spiders=spider_folders, log_json=log_json).variables()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._keep_running, daemon=True).start()

    def close(self) -> None:
        """Every job survives a kill, and another process takes it up once its lease has ended."""
        self._closed.set()
        if process := self._process:
            process.kill()
            process.wait()

    def _keep_running(self) -> None:
        self._wait_for_jobs()
        environment = inherited_environment() | self._settings.environment() | self._variables
        while not self._closed.is_set():
            try:
                # It ends once its standard input closes, and so whenever this process does.
                with subprocess.Popen(
                    self._command, env=environment, stdin=subprocess.PIPE, stdout=2, start_new_session=True
                ) as self._process:
                    problem = f"ended with code {self._process.wait()}"
            except OSError as error:
                problem = f"could not start: {error.strerror}"
            if not self._closed.wait(1):
                log.warning("The process for schedules and outputs %s, and is being replaced", problem)

    def _wait_for_jobs(self) -> None:
        check_store_at = time.monotonic() + _FIRST_STORE_CHECK_SECONDS
        with Cluster(self._settings, patience=0) as cluster:
            while not self._closed.wait(_POLL_SECONDS):
                with suppress(CrawleryError):
                    if jobs.store_urls(cluster.redis):
                        return
                if time.monotonic() > check_store_at and self._settings.may_have_store:
                    check_store_at = time.monotonic() + _STORE_CHECK_SECONDS
                    with suppress(CrawleryError):
                        if self._own_store_has_jobs():
                            return

    def _own_store_has_jobs(self) -> bool:
        # These import SQLAlchemy, which is slow.
        from crawler.store.jobs import definitions
        from crawler.store.store import Store

        with Store.open(self._settings.store_url, create=False) as store:
            return definitions.has_jobs(store)
