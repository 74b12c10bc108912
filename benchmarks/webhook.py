"""How soon a webhook gets an item, and what a receiver that is dead costs the crawl."""

import json
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from benchmarks.compare import WORKLOADS, crawlery_command
from benchmarks.costs import paired
from benchmarks.measure import measure
from tests.support.postgres import Postgres

_SPIDER = "timed_items.py"


@contextmanager
def _receiver(*, dies):
    """Gives its URL, and each item's delay. One that dies closes its port once it has taken the ping."""
    delays = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            delays.extend(time.time() - one["item"]["made_at"] for one in event["data"].get("items", []))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    def answer_once():
        server.handle_request()
        server.server_close()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=answer_once if dies else server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", delays
        if not dies:
            server.shutdown()


def _crawl(site, flags, good_codes=(0,)):
    """The cost of the command, and when each item was made."""
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
        cost = measure([[*crawlery_command(site, _SPIDER), *flags]], folder, good_codes=good_codes)
        return cost, [json.loads(line)["made_at"] for line in Path(folder, "0.jsonl").open()]


def item_delay(size):
    """Workload b at full speed, and its first pages at the default rate, with each kind of store."""
    figures = {}
    with WORKLOADS["b"].site(size) as site, Postgres() as postgres:
        for store in ("SQLite", "PostgreSQL"):
            for pace, flags in {"full speed": [], "5 a second": ["--rate=5", "--max-pages=100"]}.items():
                in_store = [f"--store={postgres.new_database()}"] if store == "PostgreSQL" else []
                with _receiver(dies=False) as (url, delays):
                    _, made = _crawl(site, ["-o", url, *flags, *in_store])
                assert len(delays) == len(made)
                figures[f"{store}, {pace}"] = {
                    "items": len(delays),
                    "median_seconds": median(delays),
                    "longest_seconds": max(delays),
                }
    return figures


def dead_receiver(rounds, size):
    """Workload b, against the same crawl without a webhook. The time is from the first item to the last."""

    def one_round(site, has_webhook):
        if has_webhook:
            with _receiver(dies=True) as (url, _):
                cost, made = _crawl(site, ["-o", url], good_codes=(1,))
        else:
            cost, made = _crawl(site, [])
        totals = {"Time, ms": max(made) - min(made), "All CPU, ms": cost.cpu_seconds}
        return {name: seconds * 1000 / len(made) for name, seconds in totals.items()}

    with WORKLOADS["b"].site(size * 0.6) as site:
        return paired(partial(one_round, site, True), partial(one_round, site, False), rounds)
