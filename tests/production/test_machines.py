"""Workers on machines of their own."""

import time
from contextlib import ExitStack
from threading import Event

from crawler.frontier.redis.layout import LEASE_SECONDS
from tests.support.commands import PROGRAMS, Shell
from tests.support.gates import gated_tree
from tests.support.namespaces import Machine
from tests.support.programs import need
from tests.support.redis_server import RedisServer
from tests.support.server import Server
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

PAGES, HUB, SITE_PORT = 120, "10.0.0.1", 8000


def start_worker(shell, hidden):
    """A worker to which the folder `hidden` looks empty, as another machine's would."""
    script = 'mount -t tmpfs none "$0" && exec "$1" worker --workers 1 --concurrency 4'
    return shell.start("--mount", "sh", "-c", script, hidden, PROGRAMS / "crawlery", program=need("unshare"))


def test_a_crawl_finishes_while_a_worker_is_cut_off_for_longer_than_its_lease(tmp_path):
    is_cut = Event()
    with ExitStack() as stack:
        hub, near, far = (stack.enter_context(Machine()) for _ in range(3))
        hub.start_network(HUB)
        stack.enter_context(hub.entered())
        redis = stack.enter_context(RedisServer(HUB, requirepass="secret"))
        url = redis.url.replace("//", "//:secret@")
        shells = {
            machine: stack.enter_context(Shell(tmp_path / machine.name, CRAWLERY_REDIS_URL=url))
            for machine in (hub, near, far)
        }
        operator, sites = shells[hub], {}
        # Each has its own copy of the site, so a copy's log is that worker's.
        gated = gated_tree(PAGES, 20, is_cut)
        for machine, address, routes in ((near, "10.0.0.2", tree(PAGES)), (far, "10.0.0.3", gated)):
            machine.join(hub, address)
            with machine.entered():
                sites[machine] = stack.enter_context(Server(routes, port=SITE_PORT))

        operator.run("seed", sites[far].url(), "--name", "shop", "--rate", 0, "--timeout", 120)
        waiting = operator.start("wait", "shop")
        with far.entered():
            far_worker = start_worker(shells[far], hidden=operator.folder)
        eventually(lambda: len(page_hits(sites[far])) > 20, "the far worker to hold pages")
        (process,) = far_worker.workers()
        with near.entered():
            near_worker = start_worker(shells[near], hidden=operator.folder)
        eventually(lambda: operator.status("shop")["workers"] == 2, "both workers")

        with far.cut_off():
            cut_at = time.monotonic()
            is_cut.set()
            waiting.finish()
            assert time.monotonic() - cut_at > LEASE_SECONDS - 1
            assert sites[near].hits_of(page_hits(sites[far])[20].target)
            assert titles(operator.items("shop")) == list(range(PAGES))

        # Back again, it offers its stale commits, and then does a crawl alone.
        near_worker.process.terminate()
        near_worker.finish()
        before = len(page_hits(sites[far]))
        operator.run("seed", sites[far].url(), "--name", "next", "--rate", 0, "--max-pages", 10)
        operator.run("wait", "next")
        assert len(page_hits(sites[far])) == before + 10
        assert far_worker.workers() == [process]
        assert titles(operator.items("shop")) == list(range(PAGES))
        assert operator.status("shop")["done"] == PAGES
        assert not [*shells[near].folder.rglob("*.sqlite"), *shells[far].folder.rglob("*.sqlite")]
