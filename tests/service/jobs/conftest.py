"""A shop, and a cluster whose jobs are done in the test's own process, a step at a time."""

import time
from contextlib import closing

import pytest

import crawler
from crawler.engine.worker.serial import SerialEngine
from crawler.frontier.redis import runs
from crawler.service.jobs.runner import JobRunner
from crawler.service.watching import RunWatcher
from crawler.spiders.loading import find_spider
from crawler.store.tables import definitions
from tests.support.changing_shop import ChangingShop
from tests.support.receivers import SECRET, NoticeReceiver, WebhookReceiver
from tests.support.waiting import eventually


class Site:
    def __init__(self, client, folder, serve):
        self.client, self.cluster, self.folder = client, client._cluster, folder
        self.shop, self.receiver, self.notices = ChangingShop(20), WebhookReceiver(), NoticeReceiver()
        self.server = serve({"*": self.shop})
        self.hook = serve({"*": self.receiver}).url("/hook/token-in-path")
        self.notify = f"json://{serve({'*': self.notices}).host}/token-in-path"
        (folder / "shop.toml").write_text(self.shop.spec(self.server.origin))
        self.runners = []

    @property
    def store(self):
        return self.cluster.store_of(self.cluster.find("shop"))

    def run(self, target="shop.toml", **keywords):
        """A whole run, after which its outputs have been tried. Returns its error, if any."""
        try:
            self.client.run(target, serial=True, **keywords)
        except crawler.CrawleryError as error:
            return error
        return None

    def define(self, target="shop.toml", **keywords):
        """Give the crawl a standing definition, and do its first run."""
        self.client.seed(target, **keywords)
        assert self.run(target) is None

    def new_runner(self, spider_folder=None):
        self.runners.append(
            JobRunner(self.cluster, self.store, spider_folders=[spider_folder or self.folder])
        )
        return self.runners[-1]

    def step_until(self, condition):
        if not self.runners:
            self.new_runner()

        def step():
            for runner in self.runners:
                runner.step()
            return condition()

        return eventually(step)

    def step_a_while(self):
        """Let every runner look at every kind of job a few times, and wait for what it then begins."""
        if not self.runners:
            self.new_runner()
        for _ in range(3):
            for runner in self.runners:
                runner.step()
            for runner in self.runners:
                for thread in runner._threads.values():
                    thread.join()

    def make_due(self, seconds_ago=0):
        self.store.database.execute(definitions.update().values(due_at=time.time() - seconds_ago))

    def run_numbers(self):
        return [run.number for run in self.store.runs("shop")]

    def start_scheduled_run(self):
        number = self.run_numbers()[-1] + 1
        self.make_due()
        self.step_until(lambda: self.client.schedules()[0].last_run == number)
        self.step_a_while()

    def night(self):
        """A scheduled run, which this process crawls."""
        self.start_scheduled_run()
        self.crawl_queued()

    def crawl_queued(self):
        run = self.cluster.find("shop")
        runs.put(self.cluster.redis, run, replaces=run.id, serial=True)
        run, watcher = self.cluster.find("shop"), RunWatcher(self.cluster, run)
        spider = find_spider(run.config.spider, [self.folder])
        with closing(SerialEngine(self.cluster.redis, run, spider, [], 1)) as engine:
            eventually(lambda: [engine.step(), watcher.poll().has_ended][1], every=0)
            engine.shut_down()
        self.step_a_while()


@pytest.fixture
def make_site(tmp_path, redis_server, serve, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRAWLERY_WEBHOOK_SECRET", SECRET)
    for name in ("SCHEDULE_SECONDS", "REVIEW_SECONDS"):
        monkeypatch.setattr(f"crawler.service.jobs.runner.{name}", 0)
    monkeypatch.setattr("crawler.service.jobs.sender.MAX_PAUSE_SECONDS", 0.05)
    sites = []

    def make(store_url=None):
        sites.append(Site(crawler.connect(redis=redis_server.url, store=store_url), tmp_path, serve))
        return sites[-1]

    yield make
    for site in sites:
        for runner in site.runners:
            runner.close()
        site.client.close()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def site_in_each_store(make_site, store_url):
    return make_site(store_url)
