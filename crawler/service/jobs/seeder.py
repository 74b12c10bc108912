"""Beginning a scheduled run and adding its seeds. That runs a spider's code, so a child process does it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from crawler.errors import CrawleryError, NotFound
from crawler.runtime.cluster import Cluster
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerEnvironment
from crawler.service.defining import set_deliveries
from crawler.service.definition import Checks, Definition
from crawler.service.jobs.local_files import LocalFiles
from crawler.service.plan import Plan, make_plan
from crawler.service.saved_definition import SavedDefinition, mark_as_standing
from crawler.service.starting import add_seeds, open_scheduled_run
from crawler.store.jobs import definitions
from crawler.store.jobs.definitions import Schedule
from crawler.wording import format_duration

SEEDING_ID = "schedule"
# A spider that gives no seed for this long counts as hanging.
SILENCE_SECONDS = 600


def seed_in_child(cluster: Cluster, schedule: Schedule, run_id: str, spider_folders: Sequence[Path]) -> None:
    job = json.dumps([schedule.crawl, run_id, schedule.due_at, list(map(str, spider_folders))])
    try:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, job],
            env=os.environ | cluster.settings.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise CrawleryError(f"cannot start a process to load the spider: {error.strerror}") from None
    with child:
        assert child.stdout
        problem, code = child.stdout.readline(), child.wait()
    if problem:
        raise CrawleryError(json.loads(problem))
    if code == -signal.SIGALRM:
        raise CrawleryError(f"the spider gave no seed for {format_duration(SILENCE_SECONDS)}")
    if code:
        raise CrawleryError(
            f"the process that loads the spider ended with the code {code}; see the worker's log"
        )


def _seed(cluster: Cluster, crawl: str, run_id: str, due_at: float, spider_folders: Sequence[Path]) -> None:
    store = cluster.configured_store(create=False)
    if not (text := definitions.load(store, crawl)):
        raise NotFound(f'the crawl "{crawl}" has been deleted')
    saved, read_at = SavedDefinition.from_json(text), time.time()
    if saved.why_it_cannot_be_repeated:
        raise CrawleryError(saved.why_it_cannot_be_repeated)
    plan = _plan(crawl, saved, LocalFiles(saved, spider_folders))
    if plan.spider.source != saved.spider:
        # Workers that lack a spec's file then get the edit too.
        definitions.swap(store, crawl, text, saved.with_spider(plan.spider.source, read_at).to_json())
    # While the spider loaded, a command may have removed the schedule, or another process started its run.
    if not (schedule := definitions.schedule_of(store, crawl)) or schedule.starting_run != run_id:
        return
    mark_as_standing(cluster, crawl)
    run = open_scheduled_run(cluster, plan, run_id)
    definitions.note_due_time(store, run.id, due_at)
    # A `run` command may have added outputs for its own run.
    if latest := definitions.load(store, crawl):
        set_deliveries(cluster, store, crawl, SavedDefinition.from_json(latest).destinations, run.number)
    for _ in add_seeds(cluster, run, plan):
        signal.alarm(SILENCE_SECONDS)


def _plan(crawl: str, saved: SavedDefinition, files: LocalFiles) -> Plan:
    os.chdir(files.folder)
    options = saved.options | {
        name: files.find(saved.options[name]) for name in ("cookies", "ca_bundle") if saved.options.get(name)
    }
    plans = [
        make_plan(
            Definition(
                [*filter(None, [saved.spider_target]), *seeding.urls],
                [files.find(name) for name in seeding.files],
                seeding.arguments,
                options,
                crawl,
                checks=Checks.from_json(saved.checks),
            ),
            load=files.load_spider,
        )
        for seeding in saved.seedings
    ]
    return replace(plans[0], seeding_id=SEEDING_ID, seeds=chain(*(plan.seeds for plan in plans)))


def exit_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however it dies."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _main() -> None:
    # What a spider prints goes to standard error, since standard output is for the problem.
    with open(os.dup(1), "w") as to_parent:
        os.dup2(2, 1)
        threading.Thread(target=exit_with_parent, daemon=True).start()
        log_to_stderr("warning", WorkerEnvironment.read().log_json)
        signal.alarm(SILENCE_SECONDS)
        crawl, run_id, due_at, folders = json.loads(sys.argv[1])
        try:
            with Cluster(Settings.resolve(), patience=10) as cluster:
                _seed(cluster, crawl, run_id, due_at, list(map(Path, folders)))
        except CrawleryError as error:
            print(json.dumps(str(error)), file=to_parent)
    # A thread of the spider's must not keep this process alive.
    os._exit(0)


if __name__ == "__main__":
    _main()
