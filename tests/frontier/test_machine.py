"""Any order of the frontier's scripts, with any of them replayed, keeps the guarantees and the counts."""

import os
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from crawler.errors import CrawleryError, PageError
from crawler.frontier.redis import outbox, robots_cache, runs, search, spilling, workers
from crawler.frontier.redis.feedback import Feedback
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.status import read_status
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import url_fingerprint
from crawler.model.urls import host_of, origin_of
from tests.support.frontiers import (
    SteeredRedis,
    candidates,
    commit_of,
    in_one_batch,
    open_run,
    received,
    seed,
)
from tests.support.ledger import WAITING, Ledger, check_cluster, leases_in

URLS = st.lists(st.sampled_from([f"http://{host}.test/{n}" for n in range(8) for host in "ab"]), max_size=5)
# No link leads to these.
CHAIN_ENDS = ["http://a.test/end", "http://b.test/end"]
HOSTS = ["a.test", "b.test"]
WORKERS = st.sampled_from(["one", "two"])
ANY = st.integers(0, 11)
FLAGS = st.fixed_dictionaries(
    {
        "scheduler": st.sampled_from(["queued", "simple"]),
        "dedup": st.sampled_from(["set", "bloom"]),
        "rate": st.sampled_from([0, 2, 20]),
        "host_concurrency": st.integers(1, 3),
        "max_pages": st.sampled_from([None, None, 4]),
        "max_depth": st.sampled_from([None, None, 5]),
    }
)
FEEDBACK = st.sampled_from(
    [
        Feedback("ok"),
        Feedback("ok"),
        Feedback("timeout", unanswered=True),
        Feedback("throttled", pause_seconds=2),
        Feedback("throttled", pause_seconds=90),
    ]
)
TIMER_SLACK = 10

ANYONE = robots_cache.Requester("crawl", "digest", is_anonymous=True)


def sizes(head_size, block_size):
    return SimpleNamespace(head_size=head_size, block_size=block_size, nearest_hosts=None)


@dataclass
class Task:
    lease: Lease
    worker: str
    has_claimed: bool = False
    batches: int = 0


class Machine(RuleBasedStateMachine):
    """Tasks are picked by number, so that a stale, doubled or forgotten one is as likely as any."""

    def __init__(self, server):
        super().__init__()
        server.client.config_set("maxmemory", 0)
        server.client.flushall()
        self.redis = SteeredRedis(server.url)
        self.ledgers, self.deleted, self.broker, self.tasks = {}, [], [], []
        self.is_full = False
        self.started_at = {}
        # By run and URL: the chain that has taken the page, or None if its own request was redirected.
        self.chain_ends = {}
        self.planned = {}
        self.is_consistent = False

    @initialize(first=FLAGS, second=FLAGS, urls=URLS, replays=st.booleans())
    def start(self, first, second, urls, replays):
        for name, flags in (("first", first), ("second", second)):
            self.ledgers[name] = Ledger(open_run(self.redis, name, **flags))
            self.add_seeds(len(self.ledgers) - 1, ["http://a.test/0", "http://b.test/0", *urls])
        self.start_fetching("one")
        self.lose_replies(replays)

    def ledger(self, number):
        return list(self.ledgers.values())[number % len(self.ledgers)]

    def task(self, number):
        """Recent tasks are the likelier."""
        return self.tasks[-1 - (number // 3) % len(self.tasks)] if self.tasks else None

    def lease_of(self, task):
        return leases_in(self.redis.dump()).get(task.lease.task.token)

    @rule(replays=st.booleans())
    def lose_replies(self, replays):
        self.redis.replays = replays

    @rule(milliseconds=st.sampled_from([1, 60, 600, 2900, 11_000, 100_000]))
    def wait(self, milliseconds):
        self.redis.now += milliseconds

    @rule(chance=ANY)
    def fill_redis(self, chance):
        self.is_full = chance == 11
        self.redis.client.config_set("maxmemory", int(self.is_full))

    @rule(which=ANY, urls=URLS)
    def add_seeds(self, which, urls):
        ledger = self.ledger(which)
        if ledger.is_seeding:
            try:
                self.broker += seed(self.redis, ledger.run, urls)[1]
                ledger.accepted.update(urls)
            except CrawleryError:
                assert self.is_full

    @rule(which=ANY)
    def end_seeding(self, which):
        runs.end_seeding(self.redis, self.ledger(which).run, "test")
        self.ledger(which).is_seeding = False

    @rule(worker=WORKERS)
    def beat(self, worker):
        own = [task.lease.task for task in self.tasks if task.worker == worker]
        held = [workers.HeldLease(task.token, task.attempts, "host") for task in own]
        empty = {} if self.broker else {"fetch": self.redis.now}
        workers.beat(self.redis, worker, {"fetch": 3}, held, empty)
        self.broker += workers.release(self.redis)[0]

    @rule(worker=WORKERS)
    def outlast_a_lease(self, worker):
        for _ in range(6):
            self.wait(2500)
            self.beat(worker)

    @rule(which=ANY, copies=st.sampled_from([0, 2]))
    def drop_or_double(self, which, copies):
        if self.broker:
            self.broker += [self.broker.pop(which % len(self.broker))] * copies

    @rule(worker=WORKERS, claims=st.booleans())
    def receive(self, worker, claims):
        if self.broker:
            self.tasks.append(Task(received(self.redis, self.broker.pop(0)), worker))
            if claims:
                self.claim(0)

    @rule(worker=WORKERS)
    def start_fetching(self, worker):
        self.wait(600)
        self.beat(worker)
        self.receive(worker, claims=True)

    @rule(which=ANY)
    def claim(self, which):
        if (task := self.task(which)) and not task.has_claimed:
            self.verdict_for(task)

    def verdict_for(self, task):
        message, was_live = task.lease.task, self.lease_of(task)
        claim = task.lease.claim(message.url, worker=task.worker, allowed_seconds=60, may_wait=True)
        if claim.verdict == "go":
            task.has_claimed = True
            assert was_live
            assert not self.is_full
            assert not self.ledgers[message.run].is_stopped
            self.check_politeness(host_of(message.url))
        return claim.verdict

    def check_politeness(self, host):
        keys = self.redis.dump()
        busy = [lease for lease in leases_in(keys).values() if lease["host"] == host]
        at_work = {lease["run"] for lease in busy} & keys["running"]
        for options in (self.ledgers[run].run.config.options for run in at_work):
            assert sum(lease["state"] == "fetching" for lease in busy) <= options.host_concurrency
            gap = self.redis.now - self.started_at.get(host, 0)
            assert not options.rate or gap >= 1000 / options.rate - TIMER_SLACK
        self.started_at[host] = self.redis.now

    @rule(which=ANY, feedback=FEEDBACK, again=st.booleans())
    def free(self, which, feedback, again):
        if (task := self.task(which)) and task.has_claimed:
            task.lease.end_fetch(feedback, will_claim_again=again)
            task.has_claimed = not again

    @rule(which=ANY, outcome=st.sampled_from(["file", "refusal", "redirect", "failure", "last failure"]))
    def fetch_robots(self, which, outcome):
        if not (task := self.task(which)) or task.has_claimed:
            return
        origin = origin_of(task.lease.task.url)
        if robots_cache.take_job(task.lease, origin, ANYONE).verdict != "yours":
            return
        if outcome in ("file", "refusal"):
            robots_cache.put_file(task.lease, origin, ANYONE, b"", is_refusal=outcome == "refusal")
        elif outcome == "redirect":
            robots_cache.put_redirect(task.lease, origin, ANYONE, f"{origin}/moved.txt", 1)
        else:
            robots_cache.put_failure(
                task.lease, origin, ANYONE, PageError("timeout"), 1, final=outcome != "failure"
            )

    @rule(which=ANY, repays=st.booleans())
    def borrow(self, which, repays):
        if (task := self.task(which)) and task.has_claimed:
            host, loan = host_of(task.lease.task.url), os.urandom(4).hex()
            if task.lease.borrow(host, loan, 1, None) == 0:
                self.check_extra_request(task, host)
                if repays:
                    task.lease.end_loan(host, loan, Feedback("ok"), 0)

    @rule(which=ANY)
    def take_turn(self, which):
        if (task := self.task(which)) and task.has_claimed:
            host = host_of(task.lease.task.url)
            if task.lease.script("take_turn", host=host).get("wait") == 0:
                self.check_extra_request(task, host)

    def check_extra_request(self, task, host):
        if ledger := self.ledgers.get(task.lease.task.run):
            rate, gap = ledger.run.config.options.rate, self.redis.now - self.started_at[host]
            assert not rate or gap >= 1000 / rate - TIMER_SLACK
        self.started_at[host] = self.redis.now

    @rule(which=ANY, urls=URLS)
    def admit(self, which, urls):
        if (task := self.task(which)) and task.has_claimed:
            ledger = self.lease_of(task) and self.ledgers.get(task.lease.task.run)
            admitted = task.lease.admit(candidates(urls, depth=1), batches_before=task.batches)
            task.batches += admitted is not None
            if admitted is None:
                assert self.is_full
            elif admitted.held:
                ledger.accepted.update(urls)
                self.broker += admitted.released
            else:
                assert not ledger

    @rule(which=ANY, url=st.sampled_from([None, "http://a.test/0", *CHAIN_ENDS]), chain=st.integers(1, 2))
    def take_page(self, which, url, chain):
        """A page goes to the first chain that asks, unless a request for it may still give it."""
        if not (task := self.task(which)):
            return
        run, url = task.lease.task.run, url or task.lease.task.url
        ledger = self.lease_of(task) and self.ledgers.get(run)
        if ledger and url in CHAIN_ENDS:
            ledger.taken.add(url)
            self.chain_ends.setdefault((run, url), None)
        if ledger and self.chain_ends.get((run, url), "its own request") is None:
            self.chain_ends[run, url] = chain
        taken = task.lease.take_page(str(url_fingerprint(url)), chain)
        assert taken == bool(ledger and self.chain_ends.get((run, url)) == chain)

    @rule(
        which=ANY, url=st.sampled_from(["http://a.test/0", *CHAIN_ENDS]), chain=st.sampled_from([None, 1, 2])
    )
    def redirect(self, which, url, chain):
        """A request that is no hop leaves its own page. A hop leaves only a page that its chain has taken."""
        if not (task := self.task(which)):
            return
        run, url = task.lease.task.run, url if chain else task.lease.task.url
        if self.lease_of(task) and self.chain_ends.get((run, url)) == chain:
            self.chain_ends[run, url] = None
        self.commit(which, [], "done", Feedback("ok"), left_pages=[str(url_fingerprint(url))], chain_id=chain)
        self.start_fetching("one")
        if (following := self.task(0)) and following.lease.task.run == run:
            self.take_page(0, url, 2)

    @rule(which=ANY, urls=URLS, outcome=st.sampled_from(["done", "failed", "skipped"]), feedback=FEEDBACK)
    def commit(self, which, urls, outcome, feedback, **redirect):
        if not (task := self.task(which)):
            return
        url, items = task.lease.task.url, len(urls) % 3
        ledger = self.lease_of(task) and self.ledgers.get(task.lease.task.run)
        admitted = task.lease.commit(
            commit_of(url, outcome, items),
            candidates(urls, depth=1),
            batches_before=task.batches,
            feedback=feedback,
            spends_page_budget=task.has_claimed,
            **redirect,
        )
        assert admitted.held == bool(ledger and not self.redis.replays)
        self.broker += admitted.released
        if ledger:
            assert url not in ledger.ended
            ledger.ended[url] = outcome, items, task.has_claimed
            ledger.accepted.update(urls)
        if which % 2:
            self.tasks.remove(task)

    @rule(which=ANY, feedback=FEEDBACK, backoff=st.sampled_from([0.1, 5, 120]))
    def retry(self, which, feedback, backoff):
        if (task := self.task(which)) and task.has_claimed:
            self.tasks.remove(task)
            if task.lease.retry(feedback, backoff) is not None:
                self.broker.append(replace(task.lease.task, attempts=task.lease.task.attempts + 1))
            assert self.verdict_for(Task(received(self.redis, task.lease.task), "one")) == "stale"

    @rule(worker=WORKERS, urls=URLS, outcome=st.sampled_from(["done", "failed", 0.1, 120]))
    def do_a_page(self, worker, urls, outcome):
        """Several steps at once, so that runs get further than chance alone would take them."""
        self.start_fetching(worker)
        if isinstance(outcome, str):
            self.commit(1, urls, outcome, Feedback("ok"))
        else:
            self.retry(0, Feedback("error"), outcome)

    @rule(which=ANY, how=st.sampled_from(["park", "hold", "no spider", "give back"]))
    def put_back(self, which, how):
        if not (task := self.task(which)):
            return
        self.tasks.remove(task)
        if how == "give back":
            workers.requeue_unstarted(self.redis, [task.lease.task.token])
        else:
            problem = how if how == "no spider" else None
            task.lease.requeue(hold_seconds=1 if how == "hold" else None, spider_problem=problem)

    @rule(worker=WORKERS, how=st.sampled_from(["unseen", "crashed", "ended", "leaves"]))
    def lose_worker(self, worker, how):
        self.tasks = [task for task in self.tasks if task.worker != worker]
        if how == "leaves":
            workers.leave(self.redis, worker)
        elif how != "unseen":
            workers.remove_dead(self.redis, worker, crashed=how == "crashed")

    @rule(which=ANY, confirms=st.booleans())
    def drain(self, which, confirms):
        ledger = self.ledger(which)
        waiting = outbox.offer_to_drain(self.redis, ledger.run.id, "drainer", has_store=True, force=True)
        if batch := outbox.read(self.redis, ledger.run.id, waiting):
            ledger.stored |= {d.record.url: (d.record.outcome, len(d.items)) for d in batch.commits}
            if confirms:
                outbox.confirm(self.redis, ledger.run.id, "drainer", batch)

    @rule(which=ANY, stops=st.booleans())
    def stop_or_resume(self, which, stops):
        ledger = self.ledger(which)
        if stops:
            ledger.is_stopped = runs.load(self.redis, ledger.run.id).state != "finished"
            list(runs.stop(self.redis, ledger.run))
            own = [lease for lease in leases_in(self.redis.dump()).values() if lease["run"] == ledger.run.id]
            assert not any(lease["state"] in WAITING for lease in own)
        else:
            assert runs.put(self.redis, replace(ledger.run, version=1), replaces=ledger.run.id)
            ledger.is_stopped = False

    @rule(which=ANY)
    def retry_failed(self, which):
        ledger = self.ledger(which)
        failed = [url for url, ending in ledger.ended.items() if ending[0] == "failed"]
        self.broker += runs.requeue_failed(self.redis, ledger.run, candidates(sorted(ledger.accepted)))[1]
        for url in failed:
            del ledger.ended[url]

    @rule(which=ANY, host=st.sampled_from(["a.test", "b.test"]), paused=st.booleans())
    def pause_host(self, which, host, paused):
        runs.tune_host(self.redis, self.ledger(which).run, host, {}, paused=paused, dropped=None)

    @rule(which=ANY, head_size=st.sampled_from([0, 1, 8]), block_size=st.sampled_from([1, 3, 500]))
    def spill(self, which, head_size, block_size):
        ledger = self.ledger(which)
        before, memory = ledger.queues(self.redis.dump()), sizes(head_size, block_size)
        list(spilling.spill(self.redis, ledger.run.id, HOSTS, memory, is_shedding=head_size == 0))
        assert ledger.queues(self.redis.dump()) == before

    @rule(which=ANY, head_size=st.sampled_from([1, 2, 8]), is_late=st.booleans())
    def refill(self, which, head_size, is_late):
        """A late refill was planned before other steps ran."""
        ledger = self.ledger(which)
        before = ledger.queues(self.redis.dump())
        refills, _ = spilling.plan_refills(self.redis, ledger.run.id, sizes(head_size, 500))
        if is_late:
            refills, self.planned[ledger.run.id] = self.planned.get(ledger.run.id, []), refills
        spilling.refill(self.redis, ledger.run.id, refills, [ledger.entries(one.wanted) for one in refills])
        assert ledger.queues(self.redis.dump()) == before

    @rule(which=ANY, host=st.sampled_from(HOSTS))
    def shed_one(self, which, host):
        ledger = self.ledger(which)
        self.spill(which, 0, 500)
        for place in list(search.slices(self.redis, ledger.run.id, host))[:1]:
            url = QueuedRequest.decode(ledger.entries(place.slice)[0].decode()).url
            kept = place.slice._replace(start=place.slice.start + 1, size=place.slice.size - 1)
            shedding = spilling.SliceChange(
                place, kept if kept.size else None, [commit_of(url, "skipped").record]
            )
            spilling.shed(self.redis, ledger.run.id, [shedding], is_last=True)
            ledger.ended[url] = "skipped", 0, False

    @rule(worker=WORKERS, urls=URLS)
    def claim_and_commit_together(self, worker, urls):
        """Two pages commit, one of them twice, while a third task claims, all in one call."""
        for _ in range(2):
            self.start_fetching(worker)
        self.receive(worker, claims=False)
        if len(self.tasks) < 3 or self.tasks[-1].has_claimed or self.redis.replays:
            return
        *ending, starting = self.tasks[-3:]
        held = {task.lease.task.token: task for task in ending if self.lease_of(task)}
        held = [task for task in held.values() if task.lease.task.run in self.ledgers and not task.batches]
        commits = [
            partial(task.lease.commit, commit_of(task.lease.task.url), candidates(urls, depth=1))
            for task in [*held, *held[:1]]
        ]
        claim = partial(
            starting.lease.claim, starting.lease.task.url, worker=worker, allowed_seconds=60, may_wait=True
        )
        *replies, claimed = in_one_batch(self.redis, *commits, claim)
        assert [reply.held for reply in replies] == [True] * len(held) + [False] * len(held[:1])
        for task, reply in zip(held, replies, strict=False):
            ledger = self.ledgers[task.lease.task.run]
            ledger.ended[task.lease.task.url] = "done", 1, False
            ledger.accepted.update(urls)
            self.broker += reply.released
        if claimed.verdict == "go":
            starting.has_claimed = True
            self.check_politeness(host_of(starting.lease.task.url))

    @rule(chance=ANY)
    def delete(self, chance):
        if chance == 11 and len(self.ledgers) > 1:
            self.deleted.append(self.ledgers.pop("second").run)
            runs.delete(self.redis, self.deleted[-1])

    @invariant()
    def the_counts_agree(self):
        self.is_consistent = False
        keys = self.redis.dump()
        check_cluster(keys)
        for ledger in self.ledgers.values():
            ledger.check(keys)
            s = read_status(self.redis, ledger.run.id)
            assert s.discovered == s.queued + s.active + s.done + s.failed + s.skipped
        for run in self.deleted:
            assert not [key for key in keys if key.startswith(f"run:{run.id}")]
        self.is_consistent = True

    def teardown(self):
        try:
            if self.ledgers and self.is_consistent:
                self.one_healthy_worker_finishes_every_run()
        finally:
            self.redis.close()

    def one_healthy_worker_finishes_every_run(self):
        self.lose_replies(False)
        self.fill_redis(0)
        self.tasks, self.broker = [], []
        for which in range(len(self.ledgers)):
            self.end_seeding(which)
            self.stop_or_resume(which, stops=False)
            for host in ("a.test", "b.test"):
                self.pause_host(which, host, paused=False)
        for _ in range(500):
            self.wait(2500)
            self.beat("new")
            while self.broker:
                self.receive("new", claims=False)
                while (verdict := self.verdict_for(self.task(0))) == "wait":
                    self.wait(250)
                if verdict not in ("requeued", "stale"):
                    self.commit(1, [], "done", Feedback("ok"))
                self.tasks = []
            self.beat("new")
            self.the_counts_agree()
            for which in range(len(self.ledgers)):
                self.drain(which, confirms=True)
                self.refill(which, 8, is_late=False)
            for ledger in self.ledgers.values():
                if runs.begin_finishing(self.redis, ledger.run.id):
                    checked = read_status(self.redis, ledger.run.id).fields
                    runs.end_finishing(self.redis, ledger.run.id, checked)
            if not runs.unended(self.redis):
                break
        self.the_counts_agree()
        assert runs.unended(self.redis) == []


def test_every_order_of_scripts_keeps_the_guarantees(scratch_redis):
    examples = int(os.environ.get("MACHINE_EXAMPLES", "30"))
    chosen = settings(
        max_examples=examples,
        stateful_step_count=80,
        deadline=None,
        derandomize="MACHINE_EXAMPLES" not in os.environ,
        database=None,
        # Shrinking a failure takes minutes, so it is left to a run by hand.
        phases=[Phase.generate, *[Phase.shrink] * ("MACHINE_EXAMPLES" in os.environ)],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(scratch_redis), settings=chosen)
