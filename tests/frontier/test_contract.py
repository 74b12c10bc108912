"""The Redis frontier and the memory frontier keep the same rules, as the real pipeline sees them."""

import json
from dataclasses import replace

import pytest
from urllib3 import HTTPHeaderDict

from crawler import Request
from crawler.engine.pipeline import process
from crawler.frontier.candidates import SeedBatch
from crawler.frontier.identity import LATEST_IDENTITY
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Access
from crawler.frontier.redis import outbox, runs, workers
from crawler.frontier.redis.frontier import RedisFrontier
from crawler.frontier.redis.status import read_status
from crawler.model.download import Response
from crawler.options import Options
from crawler.spiders.items import item_json
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource
from tests.support.frontiers import open_run

A, B = "http://a.test/", "http://b.test/"
COUNTS = ("discovered", "done", "failed", "skipped", "items", "pages")


class InMemory:
    def __init__(self, redis, seeds, flags):
        self.frontier = MemoryFrontier(seeds, Options(**flags))

    def next_task(self):
        return self.frontier.next_task()

    def after(self, task, result):
        assert (result.released, result.retry_in) == ((), None)

    def commits(self):
        return list(self.frontier.outbox)

    def counts(self):
        return {name: self.frontier.counts[name] for name in COUNTS}


class InRedis:
    """One worker with capacity for one page, and a list for a broker."""

    def __init__(self, redis, seeds, flags):
        self.redis, self.run = redis, open_run(redis, rate=0, **flags)
        self.frontier = RedisFrontier(redis, self.run, "worker")
        batch = SeedBatch()
        for seed in seeds:
            batch.add(seed, self.run.config.options, LATEST_IDENTITY)
        self.broker = runs.add_seeds(redis, self.run, "test", batch)[1]

    def next_task(self):
        for _ in range(3):
            if self.broker:
                break
            self.redis.now += 1000
            workers.beat(self.redis, "worker", {"fetch": 1}, [], {})
            self.broker += workers.release(self.redis)[0]
        # Time passes, so that a host that an error has slowed down is due again.
        self.redis.now += 1000
        return self.broker.pop(0) if self.broker else None

    def after(self, task, result):
        self.broker += result.released
        if result.retry_in is not None:
            self.broker.insert(0, replace(task, attempts=task.attempts + 1))

    def commits(self):
        backlog = outbox.offer_to_drain(self.redis, self.run.id, "test", has_store=True, force=True)
        return outbox.read(self.redis, self.run.id, backlog).commits

    def counts(self):
        status = read_status(self.redis, self.run.id)
        return {name: getattr(status, name) for name in COUNTS}


class Site:
    """A downloader. A page is a list of links, a URL to redirect to, or a status. Others have no links.

    A tuple holds a page's answers in turn, of which the last repeats. A redirect is a 302, or a 301 if
    its URL starts with "=", or a 307 if it starts with "+".
    """

    def __init__(self, pages):
        self.pages, self.requests = pages, []

    def fetch(self, request):
        self.requests.append(request)
        page, headers = self.pages.get(request.url, []), HTTPHeaderDict({"Set-Cookie": "visited=1"})
        if isinstance(page, tuple):
            page = page[min(len(page), [sent.url for sent in self.requests].count(request.url)) - 1]
        status = page if isinstance(page, int) else 200
        if isinstance(page, str):
            status, headers["Location"] = {"=": 301, "+": 307}.get(page[0], 302), page.lstrip("=+")
        if status == 301:
            del headers["Set-Cookie"]
        return Response(request.url, status, headers, json.dumps(page).encode(), "application/json")


class FollowAll(Spider):
    """A link that ends in "!" gets a higher priority, and one that starts with "post" is a POST.

    One that ends in ".png" is a file of the page's item.
    """

    def _parse(self, request, page):
        files = [page.file(link) for link in page.json() if link.endswith(".png")]
        links = [link for link in page.json() if not link.endswith(".png")]
        requests = [page.follow(link).replace(priority=int(link.endswith("!"))) for link in links]
        requests = [one.replace(body="form") if "/post" in one.url else one for one in requests]
        return SpiderOutput([item_json({"files": files}, page.options)], requests)


class Crawl:
    def __init__(self, harness, pages, flags):
        self.frontier, self.site, self.tasks = harness.frontier, Site(pages), []
        self.spider, self.options = FollowAll(SpiderSource("python")), Options(**flags)
        while task := harness.next_task():
            self.tasks.append(task)
            harness.after(task, self.process(task))
        commits = harness.commits()
        self.records = {commit.record.url: commit.record for commit in commits if commit.record}
        self.refused = {url: reason for commit in commits for url, reason in commit.refusals}
        self.parsed = [commit.record.url for commit in commits if commit.items]
        self.reasons = [commit.record.reason for commit in commits if commit.record]
        self.fetched = [request.url for request in self.site.requests]
        self.counts = harness.counts()

    def process(self, task):
        return process(task, self.frontier, self.site, self.spider, self.options)


@pytest.fixture(params=[InMemory, InRedis])
def crawl(request, redis):
    def run(pages, seeds=(A,), **flags):
        return Crawl(request.param(redis, [Request(url) for url in seeds], flags), pages, flags)

    return run


def test_each_request_is_fetched_once_in_the_order_found(crawl):
    done = crawl({A: ["1", "2", "1", "/"], A + "1": ["2", "3#top", "3"]})
    assert done.fetched == [A, A + "1", A + "2", A + "3"]
    assert done.counts == {"discovered": 4, "done": 4, "failed": 0, "skipped": 0, "items": 4, "pages": 4}


def test_a_higher_priority_goes_first(crawl):
    assert crawl({A: ["1", "2!", "3"]}).fetched == [A, A + "2!", A + "1", A + "3"]


def test_a_link_to_another_site_is_out_of_scope_unless_its_domain_is_allowed(crawl):
    done = crawl({A: [B, "http://www.c.test/"]}, allow_domain=("c.test",))
    assert done.fetched == [A, "http://www.c.test/"]
    assert done.refused == {B: "out_of_scope"}


def test_the_filters_refuse_links_but_not_seeds(crawl):
    long = "keep" + "x" * 50
    done = crawl(
        {A: ["keep", "keep-not", "other", long]}, include=("keep",), exclude=("not",), max_url_length=50
    )
    assert done.fetched == [A, A + "keep"]
    assert done.refused == {A + "keep-not": "excluded", A + "other": "not_included", A + long: "url_too_long"}


def test_a_seed_that_has_moved_takes_the_scope_along(crawl):
    assert crawl({A: B, B: ["1"]}).fetched == [A, B, B + "1"]


def test_a_seeds_redirect_to_some_other_page_does_not_widen_the_scope(crawl):
    done = crawl({A: B + "login", B + "login": ["1"]})
    assert (done.fetched, done.refused) == ([A, B + "login"], {B + "1": "out_of_scope"})


def test_a_seed_that_has_moved_into_a_folder_takes_only_that_folder_along(crawl):
    done = crawl({A: B + "en/home", B + "en/home": ["a/b", "/de/a", "/english", "/?to=/en/"]})
    assert done.parsed == [B + "en/home", B + "en/a/b"]
    assert done.refused == dict.fromkeys([B + "de/a", B + "english", B + "?to=/en/"], "out_of_scope")


@pytest.mark.parametrize("dedup", ["set", "bloom"])
@pytest.mark.parametrize("permanent", ["", "="])
def test_every_chain_may_take_the_same_detour(crawl, permanent, dedup):
    gate = A + "gate"
    pages = {A: ["gate", "1", "2"], A + "1": (permanent + gate, []), A + "2": (permanent + gate, [])}
    done = crawl(pages | {gate: (A, A + "1", A + "2")}, dedup=dedup)
    assert done.parsed == [A, A + "1", A + "2"]


def test_chains_that_end_on_each_others_pages_give_both(crawl):
    pages = {A: ["1", "2"], A + "1": (A + "2", []), A + "2": (A + "gate", A + "gate", [])}
    assert sorted(crawl(pages | {A + "gate": (A + "1", A + "2")}).parsed) == [A, A + "1", A + "2"]


@pytest.mark.parametrize("links", [["1", "2"], ["1", "end", "2"], ["end", "1", "2"]])
def test_gets_that_end_on_one_page_give_its_items_once(crawl, links):
    done = crawl({A: links, A + "1": A + "end", A + "2": A + "end", A + "end": ["end"]})
    assert (done.parsed, done.counts["pages"]) == ([A, A + "end"], 2)
    assert done.reasons.count("duplicate") == len(links) - 1


def test_a_page_that_has_moved_for_good_to_a_known_one_is_not_fetched_again(crawl):
    assert crawl({A: ["new", "old"], A + "old": f"={A}new"}).fetched == [A, A + "new", A + "old"]


def test_a_permanent_redirect_within_a_detour_is_followed_to_a_url_that_is_queued(crawl):
    pages = {
        A: ["1", "gate/"],
        A + "1": (A + "gate", []),
        A + "gate": f"={A}gate/",
        A + "gate/": (A + "1", []),
    }
    assert crawl(pages).parsed == [A, A + "1", A + "gate/"]


def test_two_pages_that_have_moved_to_each_other_fail(crawl):
    done = crawl({A: ["1", "2"], A + "1": f"={A}2", A + "2": f"={A}1"})
    assert (done.parsed, done.reasons[-1]) == ([A], "redirect_loop")


@pytest.mark.parametrize("dedup", ["set", "bloom"])
def test_a_page_is_asked_for_again_if_its_detour_leads_to_another_requests_page(crawl, dedup):
    pages = {A: ["1", "2"], A + "1": (A + "gate", []), A + "gate": A + "2"}
    assert sorted(crawl(pages, dedup=dedup).parsed) == [A, A + "1", A + "2"]


@pytest.mark.parametrize(
    ("gate", "end", "tries"), [("gate", "", 2), ("gate", "new", 1), ("gate?next=%2F1", "", 1), ("1/", "", 1)]
)
def test_a_second_try_is_made_once_and_only_where_a_gate_may_have_lost_track(crawl, gate, end, tries):
    done = crawl({A: ["1"], A + "1": A + gate, A + gate: A + end})
    assert done.fetched.count(A + "1") == tries
    assert done.parsed == sorted({A, A + end})


def test_a_form_gets_no_second_try(crawl):
    assert crawl({A: ["post"], A + "post": A + "gate", A + "gate": A}).fetched.count(A + "post") == 1


def test_a_seed_that_has_moved_to_a_language_takes_its_folder_along(crawl):
    done = crawl({A: B + "pt-BR", B + "pt-BR": ["/pt-BR/a", "/de/a"]})
    assert done.parsed == [B + "pt-BR", B + "pt-BR/a"]


def test_every_post_gives_the_page_that_it_ends_on_and_a_link_does_not_give_it_again(crawl):
    pages = {
        A: ["post1", "post2"],
        A + "post1": A + "result",
        A + "post2": A + "result",
        A + "result": ["result"],
    }
    assert crawl(pages).parsed == [A, A + "result", A + "result"]


def test_a_chain_may_pass_through_another_site_but_not_end_there(crawl):
    pages = {A: ["1", "2"], A + "1": (B + "sign-on", []), B + "sign-on": A + "1", A + "2": B, B: ["x"]}
    done = crawl(pages)
    assert done.parsed == [A, A + "1"]
    assert (done.records[B].outcome, done.records[B].reason) == ("skipped", "out_of_scope")
    assert [sent.wants("text/html") for sent in done.site.requests if sent.url == B] == [False]


def test_a_chain_may_pass_through_what_is_not_included_but_never_through_what_is_excluded(crawl):
    pages = {A: ["in1", "in2", "in3"], A + "in1": (A + "gate", []), A + "gate": A + "in1"}
    done = crawl(
        pages | {A + "in2": A + "other", A + "in3": A + "logout"}, include=("/in",), exclude=("logout",)
    )
    assert done.parsed == [A, A + "in1"]
    assert (done.records[A + "other"].reason, done.refused) == ("not_included", {A + "logout": "excluded"})


def test_a_form_is_not_sent_on_to_another_site(crawl):
    done = crawl({A: ["post"], A + "post": "+" + B})
    assert (done.fetched, done.refused) == ([A, A + "post"], {B: "out_of_scope"})


def test_a_detour_that_fails_is_a_failure_though_its_url_worked_before(crawl):
    done = crawl({A: ["gate", "1"], A + "1": A + "gate", A + "gate": ([], 403)})
    assert done.reasons == [None, None, "redirect", "http_403"]


def test_two_spellings_of_an_escape_are_one_request(crawl):
    assert crawl({A: ["%7eann/cr%c3%a8me", "~ann/crème", "a%2Fb", "a/b"]}).counts["discovered"] == 4


def test_a_redirects_target_goes_first_and_keeps_its_depth(crawl):
    done = crawl({A: ["1", "2"], A + "1": A + "moved"})
    assert done.fetched == [A, A + "1", A + "moved", A + "2"]
    assert done.records[A + "moved"].depth == 1


def test_a_depth_limit_goes_breadth_first_whatever_the_priorities(crawl):
    done = crawl({A: ["1", "2"], A + "1": ["3!"], A + "3!": ["4"]}, max_depth=2)
    assert done.fetched == [A, A + "1", A + "2", A + "3!"]
    assert done.refused == {A + "4": "too_deep"}


def test_the_page_budget_counts_failures_but_not_redirects(crawl):
    done = crawl({A: ["1", "2", "3"], A + "1": A + "moved", A + "2": 404}, max_pages=3)
    assert done.fetched == [A, A + "1", A + "moved", A + "2"]
    assert done.counts == {"discovered": 5, "done": 3, "failed": 1, "skipped": 0, "items": 2, "pages": 3}


def test_the_host_budget_is_for_each_host(crawl):
    done = crawl({A: list("123456789"), B: ["1"]}, seeds=[A, B], max_pages_per_host=2)
    assert sorted(done.fetched) == [A, A + "1", B, B + "1"]
    assert done.refused == {A + name: "host_full" for name in "23456789"}


def test_a_redirect_does_not_spend_the_host_budget(crawl):
    assert crawl({A: A + "home", A + "home": ["1", "2"]}, max_pages_per_host=2).fetched == [
        A,
        A + "home",
        A + "1",
    ]


def test_the_host_budget_refuses_seeds_too(crawl):
    done = crawl({}, seeds=[A, A + "1"], max_pages_per_host=1)
    assert (done.fetched, done.refused) == ([A], {A + "1": "host_full"})


def test_a_link_that_found_the_queue_full_is_accepted_from_a_later_page(crawl):
    done = crawl({A: ["1", "2", "3", "4"], A + "2": ["3"]}, max_queued=2)
    assert done.fetched == [A, A + "1", A + "2", A + "3"]
    assert done.refused == {A + "3": "queue_full", A + "4": "queue_full"}


def test_more_links_than_one_batch_are_all_accepted_or_refused(crawl):
    links = [f"{site}{number}" for number in range(600) for site in (A, B)]
    done = crawl({A: links}, max_pages=1)
    assert done.counts["discovered"] == 601
    assert done.refused == dict.fromkeys(links[1::2], "out_of_scope")


def test_a_server_error_is_tried_again_and_then_recorded_once(crawl):
    done = crawl({A: 500}, retries=2)
    assert done.fetched == [A] * 3
    assert (done.records[A].reason, done.records[A].attempts, done.counts["failed"]) == ("http_500", 3, 1)


def test_a_task_that_is_delivered_again_does_nothing(crawl):
    done = crawl({A: ["1"]})
    assert [done.process(task).outcome for task in done.tasks] == [None, None]
    assert len(done.site.requests) == 2


def test_cookies_come_back_to_their_own_site(crawl):
    sent = {request.url: request.headers.get("Cookie") for request in crawl({A: ["1"]}, [A, B]).site.requests}
    assert sent == {A: None, B: None, A + "1": "visited=1"}


def test_only_a_seeds_origin_has_its_credentials_and_only_its_host_may_be_private(crawl):
    frontier = crawl({}, seeds=["http://me:pw@a.test/"]).frontier
    assert frontier.access(A + "1") == frontier.access("https://a.test/") == Access(True, "me:pw")
    assert frontier.access("http://a.test:81/") == Access(True, None)
    assert frontier.access(B) == Access(False, None)


@pytest.mark.parametrize("flags", [{}, {"max_depth": 1}])
def test_a_file_is_fetched_once_and_before_its_hosts_pages(crawl, flags):
    pages = {A: ["1!", "2", "logo.png"], A + "1!": ["logo.png", "1.png"], A + "2": ["logo.png"]}
    assert crawl(pages, **flags).fetched == [A, A + "logo.png", A + "1!", A + "1.png", A + "2"]


def test_a_file_is_outside_the_scope_and_include_but_obeys_exclude(crawl):
    done = crawl({A: [B + "1.png", B + "ad.png", B]}, include=["a.test"], exclude=["ad"])
    assert done.fetched == [A, B + "1.png"]
    assert done.refused == {B + "ad.png": "excluded", B: "not_included"}


@pytest.mark.parametrize("scheduler", ["queued", "simple"])
def test_files_are_still_fetched_once_the_page_budget_is_spent(crawl, scheduler):
    pages = {
        A: ["0.png", "1", "2"],
        A + "1": ["1.png", B + "1.png"],
        A + "1.png": (500, []),
        B + "1.png": B + "moved.png",
    }
    done = crawl(pages, max_pages=2, scheduler=scheduler)
    assert {url for url, record in done.records.items() if record.file} == {
        A + "0.png",
        A + "1.png",
        B + "moved.png",
    }
    assert (done.parsed, done.counts["pages"]) == ([A, A + "1"], 2)


def test_files_neither_spend_nor_refund_a_hosts_budget(crawl):
    pages = {A: ["0.png", "1"], A + "0.png": A + "moved.png", A + "1": ["1.png", "2"]}
    done = crawl(pages, max_pages_per_host=2)
    assert done.fetched == [A, A + "0.png", A + "moved.png", A + "1", A + "1.png"]
    assert done.refused == {A + "2": "host_full"}


def test_any_host_gives_each_domain_one_budget_for_all_its_subdomains(crawl):
    endless = [f"http://site{n}.farm.co.uk/" for n in range(5)]
    done = crawl({A: [*endless, "http://other.co.uk/"]}, any_host=True, max_pages_per_domain=2)
    assert sorted(done.fetched) == sorted([A, *endless[:2], "http://other.co.uk/"])
    assert done.refused == dict.fromkeys(endless[2:], "domain_full")
