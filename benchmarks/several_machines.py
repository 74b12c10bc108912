"""Redis, PostgreSQL, the sites and three workers, each in a network namespace. This needs root."""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks import sites
from tests.support.commands import Shell
from tests.support.namespaces import Machine
from tests.support.postgres import Postgres
from tests.support.redis_server import RedisServer
from tests.support.waiting import eventually

# The rate and the connections are the defaults.
HOSTS, RATE, CONNECTIONS = 50, 5, 4
LATENCY, CUT_SECONDS = 0.02, 30
_SETTLING_SECONDS = 5


class Network(NamedTuple):
    operator: Shell
    redis: Machine
    workers: list[Machine]
    log: Path


def several_machines(_size):
    plain, delayed = (_steady_rate(latency) for latency in (0, LATENCY))
    figures = {"pages_per_second": plain, "with_latency": delayed, "share": delayed / plain, **_with_cuts()}
    if figures["lost"] or figures["doubled"] or figures["over_the_rate"] or figures["share"] < 0.85:
        sys.exit(f"MISS: {figures}")
    return figures


def _steady_rate(latency, seconds=20):
    with _network(latency, pages=200) as network:
        network.operator.run("seed", "--seeds=seeds.txt", "--name=sites", f"--max-time={seconds}")
        network.operator.run("wait", "sites")
        moments = [moment for own in _requests(network.log).values() for moment in own]
    start, end = min(moments) + _SETTLING_SECONDS, min(moments) + seconds - 1
    return sum(start <= moment < end for moment in moments) / (end - start)


def _with_cuts(pages=300):
    with _network(LATENCY, pages) as network:
        operator = network.operator
        operator.run("seed", "--seeds=seeds.txt", "--name=sites")
        for machine in (network.workers[0], network.redis):
            time.sleep(8)
            assert operator.status("sites")["queued"], "the crawl ended before the cut"
            with machine.cut_off():
                time.sleep(CUT_SECONDS)
        operator.run("wait", "sites", seconds=300)
        counts, times = Counter(item["url"] for item in operator.items("sites")), _requests(network.log)
    most = {seconds: max(_most_within(own, seconds) for own in times.values()) for seconds in (1, 10)}
    return {
        "pages": len(counts),
        "lost": HOSTS * pages - len(counts),
        "doubled": counts.total() - len(counts),
        "most_requests_to_a_host_within_seconds": most,
        # As in the soak, each connection's request may arrive late.
        "over_the_rate": any(count > RATE * seconds + 1 + CONNECTIONS for seconds, count in most.items()),
    }


def _requests(log):
    times = defaultdict(list)
    for line in log.read_text().splitlines():
        moment, host = line.split()
        times[host].append(float(moment))
    return times


def _most_within(moments, seconds):
    return max(sum(moment <= other < moment + seconds for other in moments) for moment in moments)


@contextmanager
def _network(latency, pages):
    """Each round trip to Redis, to PostgreSQL or to a site takes `latency` longer."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlery-bench-")))
        hub, *machines = (stack.enter_context(Machine()) for _ in range(7))
        hub.start_network("10.0.0.1")
        for number, machine in enumerate(machines, 2):
            machine.join(hub, f"10.0.0.{number}")
        redis_machine, store_machine, site_machine, *workers = machines

        def relayed(url, address, port):
            command = [sys.executable, "-m", "benchmarks.delay_relay", address, str(port), str(latency / 2)]
            stack.enter_context(sites.serving(command, address, port))
            return url.replace("127.0.0.1", address)

        with redis_machine.entered():
            redis = stack.enter_context(RedisServer())
            variables = {"CRAWLERY_REDIS_URL": relayed(redis.url, "10.0.0.2", redis.port)}
        with store_machine.entered():
            postgres = stack.enter_context(Postgres())
            variables["CRAWLERY_STORE_URL"] = relayed(postgres.new_database(), "10.0.0.3", postgres.port)
        addresses = [f"10.0.0.{100 + number}" for number in range(HOSTS)]
        for address in addresses:
            site_machine.ip(f"address add {address}/24 dev cable")
        with site_machine.entered():
            urls, log = stack.enter_context(
                sites.slow_hosts(HOSTS, pages=pages, latency=latency, addresses=addresses)
            )
        for machine in workers:
            with machine.entered():
                stack.enter_context(Shell(folder / machine.name, **variables)).start("worker", "--workers=1")
        eventually(lambda: redis.client.zcard("crawlery::workers") >= 2 * len(workers), "the workers to join")
        stack.enter_context(hub.entered())
        operator = stack.enter_context(Shell(folder / "operator", **variables))
        operator.write("seeds.txt", "\n".join(urls))
        yield Network(operator, redis_machine, workers, log)
