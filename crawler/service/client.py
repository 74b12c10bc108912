"""The service as one object, with a method for each command. `crawler.connect` makes it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from crawler.runtime.cluster import Cluster
from crawler.runtime.doctor import examine
from crawler.runtime.machine_checks import Diagnosis
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.service.commands import export, seed, steering, tune, wait
from crawler.service.commands.accept import accept
from crawler.service.commands.learn import learn
from crawler.service.commands.mend import mend
from crawler.service.commands.reparse import reparse
from crawler.service.commands.schedule import schedule
from crawler.service.commands.seed import Seeded
from crawler.service.definition import Checks, Definition, OneOrMore, take_keywords
from crawler.service.observer import Observer
from crawler.service.pruning import prune
from crawler.service.queries import changes, jobs, parse, results, status, why
from crawler.service.queries.status import CrawlStatus
from crawler.service.queries.summary import Summary
from crawler.service.run import run_crawl

P = ParamSpec("P")
T = TypeVar("T")


def _method(function: Callable[Concatenate[Cluster, P], T]) -> Callable[Concatenate["Client", P], T]:
    @wraps(function)
    def method(client: "Client", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return function(client._cluster, *arguments, **keywords)

    return method


class _InterruptWatch(Observer):
    """A run catches Ctrl-C, to save the pages in flight. The caller must still get it afterwards."""

    was_interrupted = False

    def on_interrupt(self) -> None:
        self.was_interrupted = True


class Client:
    """Use this in a `with`. It may be kept for as long as you like, and shared between threads."""

    def __init__(self, settings: Settings) -> None:
        self._cluster = Cluster(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the connections, and the embedded Redis unless another program is using it."""
        self._cluster.close()

    def run(
        self, target: OneOrMore = (), *, new_run: bool = False, serial: bool = False, **keywords: Any
    ) -> Summary:
        """Crawl with workers on this machine, write the outputs, and return once that is done."""
        workers = WorkerOptions(**take_keywords(keywords, WorkerOptions))
        definition, observer = Definition.of(target, **keywords), _InterruptWatch()
        summary = run_crawl(self._cluster, definition, workers, observer, new_run=new_run, serial=serial)
        if observer.was_interrupted:
            raise KeyboardInterrupt
        return summary

    def seed(self, target: OneOrMore = (), *, new_run: bool = False, **keywords: Any) -> Seeded:
        """Add seeds to a crawl for workers to pick up."""
        return seed.seed(self._cluster, Definition.of(target, **keywords), new_run=new_run)

    def wait(
        self,
        name: str,
        *,
        min_items: int | None = None,
        max_failed: int | None = None,
        strict: bool | None = None,
        wait_timeout: float | None = None,
    ) -> Summary:
        """Return once the crawl has finished or is stopped."""
        return wait.wait(self._cluster, name, Checks(min_items, max_failed, strict), Observer(), wait_timeout)

    @overload
    def status(self, name: str) -> CrawlStatus: ...
    @overload
    def status(self, name: None = None) -> list[CrawlStatus]: ...
    def status(self, name: str | None = None) -> CrawlStatus | list[CrawlStatus]:
        """The status of one crawl or, without a name, a list with that of every crawl."""
        return status.of_all_crawls(self._cluster) if name is None else status.of_crawl(self._cluster, name)

    def doctor(self) -> list[Diagnosis]:
        """Check Redis, the broker, the store, the browser, open files and disk space."""
        return list(examine(self._cluster.settings))

    stop = _method(steering.stop)
    resume = _method(steering.resume)
    retry = _method(steering.retry)
    tune = _method(tune.tune)
    delete = _method(steering.delete)
    schedule = _method(schedule)
    schedules = _method(jobs.schedules)
    items = _method(results.items)
    failed = _method(results.failed)
    why = _method(why.why)
    runs = _method(results.runs)
    changes = _method(changes.changes)
    report = _method(export.report)
    export = _method(export.export)
    prune = _method(prune)
    accept = _method(accept)
    reparse = _method(reparse)
    mend = _method(mend)
    learn = staticmethod(learn)
    check = staticmethod(parse.check)
    select = staticmethod(parse.select)
    parse = staticmethod(parse.parse)
