"""Beginning a run from a saved definition. That may run a spider's code, so a child process then does it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from crawler.errors import Conflict, CrawleryError, NotFound
from crawler.runtime.cluster import Cluster
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerEnvironment
from crawler.service.defining import set_deliveries
from crawler.service.definition import Checks, Definition
from crawler.service.jobs.local_files import LocalFiles
from crawler.service.plan import Plan, make_plan
from crawler.service.saved_definition import SavedDefinition, find_saved, mark_as_standing, standing_in
from crawler.service.starting import add_seeds, open_run_with_id
from crawler.store.jobs import definitions
from crawler.wording import format_duration

SEEDING_ID, ON_DEMAND_SEEDING_ID = "schedule", "on demand"
# A spider that gives no seed for this long counts as hanging.
SILENCE_SECONDS = 600


def seed_on_demand(cluster: Cluster, crawl: str, run_id: str, spider_folders: Sequence[Path]) -> None:
    """Begin the run with this id now, or complete its seeding."""
    saved = _repeatable(cluster, crawl)
    if saved.is_from_server and not saved.spider_target:
        _seed_on_demand(cluster, crawl, run_id, saved, LocalFiles(saved, spider_folders))
    else:
        seed_in_child(cluster, crawl, run_id, None, spider_folders)


def seed_in_child(
    cluster: Cluster, crawl: str, run_id: str, due_at: float | None, spider_folders: Sequence[Path]
) -> None:
    """Without a `due_at`, the run is on demand."""
    job = json.dumps([crawl, run_id, due_at, list(map(str, spider_folders))])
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


def _repeatable(cluster: Cluster, crawl: str) -> SavedDefinition:
    if not (saved := find_saved(cluster, crawl)[0]):
        raise NotFound(f'the crawl "{crawl}" has no definition')
    if obstacle := saved.why_it_cannot_be_repeated:
        raise Conflict(f'"{crawl}" cannot be repeated, since {obstacle}')
    return saved


def _seed_on_demand(
    cluster: Cluster,
    crawl: str,
    run_id: str,
    saved: SavedDefinition,
    files: LocalFiles,
    on_batch: Callable[[], object] = lambda: None,
) -> None:
    plan = replace(_plan(crawl, saved, files), seeding_id=ON_DEMAND_SEEDING_ID)
    run = open_run_with_id(cluster, plan, run_id)
    if standing := standing_in(store := cluster.store_of(run), crawl):
        set_deliveries(cluster, store, crawl, standing.destinations, run.number)
    for _ in add_seeds(cluster, run, plan):
        on_batch()


def _seed(
    cluster: Cluster, crawl: str, run_id: str, due_at: float | None, spider_folders: Sequence[Path]
) -> None:
    if due_at is None:
        files = LocalFiles(saved := _repeatable(cluster, crawl), spider_folders)
        os.chdir(files.folder)
        return _seed_on_demand(cluster, crawl, run_id, saved, files, _restart_silence_timer)
    return _seed_for_schedule(cluster, crawl, run_id, due_at, spider_folders)


def _restart_silence_timer() -> None:
    signal.alarm(SILENCE_SECONDS)


def _seed_for_schedule(
    cluster: Cluster, crawl: str, run_id: str, due_at: float, spider_folders: Sequence[Path]
) -> None:
    store = cluster.configured_store(create=False)
    if not (text := definitions.load(store, crawl)):
        raise NotFound(f'the crawl "{crawl}" has been deleted')
    saved, read_at = SavedDefinition.from_json(text), time.time()
    if saved.why_it_cannot_be_repeated:
        raise CrawleryError(saved.why_it_cannot_be_repeated)
    os.chdir((files := LocalFiles(saved, spider_folders)).folder)
    plan = _plan(crawl, saved, files)
    if plan.spider.source != saved.spider:
        # Workers that lack a spec's file then get the edit too.
        definitions.swap(store, crawl, text, saved.with_spider(plan.spider.source, read_at).to_json())
    # While the spider loaded, a command may have removed the schedule, or another process started its run.
    if not (schedule := definitions.schedule_of(store, crawl)) or schedule.starting_run != run_id:
        return
    mark_as_standing(cluster, crawl)
    run = open_run_with_id(cluster, plan, run_id)
    definitions.note_due_time(store, run.id, due_at)
    # A `run` command may have added outputs for its own run.
    if latest := definitions.load(store, crawl):
        set_deliveries(cluster, store, crawl, SavedDefinition.from_json(latest).destinations, run.number)
    for _ in add_seeds(cluster, run, plan):
        _restart_silence_timer()


def _plan(crawl: str, saved: SavedDefinition, files: LocalFiles) -> Plan:
    options = saved.options | {
        name: files.find(saved.options[name]) for name in ("cookies", "ca_bundle") if saved.options.get(name)
    }
    plans = [
        make_plan(
            Definition(
                [*filter(None, [saved.spider_target])],
                [files.find(name) for name in seeding.files],
                seeding.arguments,
                options,
                crawl,
                checks=Checks.from_json(saved.checks),
                urls=seeding.urls,
            ),
            saved.stored_spider(),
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
