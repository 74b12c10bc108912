"""A Redis and a `crawlery worker` that many crawls share, steered from the test's own process."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from crawler.frontier.redis import runs
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.status import Status
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.commands import steering
from crawler.service.definition import Definition
from crawler.service.plan import make_plan
from crawler.service.queries.status import describe_run
from crawler.service.starting import add_seeds, open_run
from crawler.service.watching import finish_if_due
from crawler.store import queries, snapshots
from tests.support.commands import Shell, json_lines
from tests.support.redis_server import RedisServer
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Outcome:
    status: Status
    items: list[dict]
    records: list[dict]
    not_followed: dict[str, int]

    def record(self, url):
        (record,) = [record for record in self.records if record["url"] == url]
        return record


class Fleet:
    """`shell` is a terminal on the same cluster, in the folder from which workers load spiders."""

    def __init__(self, shell, cluster):
        self.shell, self.cluster = shell, cluster

    def seed(self, *targets, name=None, **options):
        """What `crawlery seed` does, by default with no rate limit and quick retries. Returns the name."""
        name = name or f"crawl-{os.urandom(3).hex()}"
        targets = [str(t) if "://" in str(t) else str(self.shell.folder / t) for t in targets]
        plan = make_plan(Definition.of(targets, name=name, **{"rate": 0, "retry_delay": 0.05} | options))
        run = open_run(self.cluster, plan, new_run=False, is_run_command=False)
        list(add_seeds(self.cluster, run, plan))
        return name

    def status(self, name):
        return self.cluster.status(self.cluster.find(name))

    def waits_for(self, name, words):
        return eventually(
            lambda: next(
                (wait for wait in describe_run(self.cluster, self.status(name)).waiting_for if words in wait),
                None,
            ),
            f'the status to say "{words}"',
        )

    def finish(self, name):
        run = self.cluster.find(name)

        def has_finished():
            self.cluster.flush(run)
            status = finish_if_due(self.cluster, run)
            return status.state == "finished" and status.has_ended

        eventually(has_finished, "the end", 200)
        store, status = self.cluster.store_of(run), self.status(name)
        with snapshots.snapshot(store, run.id) as taken:
            items, records = json_lines("\n".join(taken.items())), json_lines("\n".join(taken.pages()))
        assert (status.items, status.discovered) == (len(items), len(records) + status.queued)
        assert len(records) == status.done + status.failed + status.skipped
        return Outcome(status, items, records, queries.refusal_counts(store, run.id))

    def crawl(self, *targets, **options):
        return self.finish(self.seed(*targets, **options))

    def start_workers(self, count, *flags):
        """Returns the command once all of its workers have joined."""
        before = self.worker_count()
        command = self.shell.start("worker", "--workers", count, *flags)
        eventually(lambda: self.worker_count() >= before + count, "the workers to join")
        return command

    def worker_count(self):
        members = self.cluster.redis.command("ZRANGE", self.cluster.redis.key(Key.WORKERS), 0, -1)
        return len({member.split(b" ", 2)[2] for member in members})

    def stop_all(self):
        for name in runs.names(self.cluster.redis):
            steering.stop(self.cluster, name)


@contextmanager
def running_fleet(folder, workers):
    with ExitStack() as closing:
        redis = closing.enter_context(RedisServer())
        shell = closing.enter_context(Shell(folder, CRAWLERY_REDIS_URL=redis.url))
        cluster = closing.enter_context(Cluster(Settings(shell.folder / ".crawlery", redis.url)))
        cluster.prepare_for_work()
        fleet = Fleet(shell, cluster)
        if workers:
            fleet.start_workers(workers)
        yield fleet
