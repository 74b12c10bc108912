"""How much of what politeness allows is used, read from the sites' own logs."""

import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.measure import CRAWLERY, measure
from benchmarks.sites import slow_hosts

# The start, with its workers and robots.txt files, is left out of the steady rate.
_SETTLING_SECONDS = 5


def _crawl(urls, log, seconds, *flags):
    """Each host's request times, and the steady part of the crawl as a start and an end."""
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
        Path(folder, "seeds.txt").write_text("\n".join(urls))
        measure([[CRAWLERY, "run", "--seeds=seeds.txt", f"--max-time={seconds}", *flags]], folder)
    times = defaultdict(list)
    for line in log.read_text().splitlines():
        moment, host = line.split()
        times[host].append(float(moment))
    first = min(map(min, times.values()))
    return times, first + _SETTLING_SECONDS, first + seconds - 1


def _steady_rate(times, start, end):
    return sum(start <= moment < end for moments in times for moment in moments) / (end - start)


def many_hosts(size):
    """Workload c: 500 hosts at one request a second, with 200 ms of latency, a tenth of them stalling."""
    # Long enough for the stalled requests to time out twice, and be retried.
    hosts = max(10, round(500 * size))
    with slow_hosts(hosts, pages=200, latency=0.2, stalled_in_ten=1) as (urls, log):
        times, start, end = _crawl(urls, log, 45, "--rate=1", "--timeout=15")
    healthy = [times[url.split("/")[2].partition(":")[0]] for n, url in enumerate(urls) if n % 10]
    rate = _steady_rate(healthy, start, end)
    return {"allowed_per_second": len(healthy), "pages_per_second": rate, "share": rate / len(healthy)}


def one_host(_size):
    """Three workers on one host at ten requests a second."""
    with slow_hosts(1, pages=400, latency=0.02) as (urls, log):
        times, start, end = _crawl(urls, log, 20, "--rate=10", "--workers=3")
    [moments] = times.values()
    most = max(sum(moment <= other < moment + 1 for other in moments) for moment in moments)
    return {"mean_per_second": _steady_rate([moments], start, end), "most_in_a_second": most}


def second_worker(_size):
    """One worker and two, each with 16 pages at once on hosts that take 200 ms to answer."""
    rates = []
    for workers in (1, 2):
        with slow_hosts(50, pages=200, latency=0.2) as (urls, log):
            times, start, end = _crawl(urls, log, 15, "--rate=0", f"--workers={workers}", "--concurrency=16")
        rates.append(_steady_rate(times.values(), start, end))
    return {"one_worker": rates[0], "two_workers": rates[1], "gain": rates[1] / rates[0]}
