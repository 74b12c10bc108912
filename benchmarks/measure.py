"""Timing whole commands, with all the processes that they start."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

CRAWLERY = str(Path(sys.executable).with_name("crawlery"))
_LONGEST_SECONDS = 1500
# The variables that --broker gives to every command.
BROKER = {}


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    # The part of that which the commands used themselves, without the processes that they started.
    own_cpu_seconds: float = 0
    # The whole machine's, which also has the site's server, and processes that no parent waited for.
    machine_cpu_seconds: float = 0
    # Resident memory: the peak of all processes together, and the largest worker's at each moment.
    peak_mb: float = 0
    worker_mb: list[tuple[float, float]] = field(default_factory=list)


def environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("CRAWLERY_")} | BROKER


def measure(commands, folder, variables=None, beside=None, good_codes=(0,)):
    """Run the commands side by side. `beside` is a server of theirs, whose CPU and memory count too."""
    cost, ended = Cost(), threading.Event()
    variables = environment() | (variables or {})
    server = psutil.Process(beside.pid) if beside else None
    with tempfile.TemporaryFile("w+") as said:
        cpu_before, started = _cpu_seconds(server), time.monotonic()
        machine_before = _machine_cpu_seconds()
        processes = [
            subprocess.Popen(c, cwd=folder, env=variables, stdout=said, stderr=said) for c in commands
        ]
        roots = [psutil.Process(process.pid) for process in processes] + ([server] if server else [])
        threading.Thread(target=_watch_memory, args=(roots, cost, ended), daemon=True).start()
        deadline = threading.Timer(_LONGEST_SECONDS, lambda: [process.kill() for process in processes])
        deadline.start()
        try:
            for process, root in zip(processes, roots, strict=False):
                # A process's own times can be read only after it has ended and before it is reaped.
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
                cost.own_cpu_seconds += sum(root.cpu_times()[:2])
            codes = [process.wait() for process in processes]
        finally:
            ended.set()
            deadline.cancel()
        cost.seconds, cost.cpu_seconds = time.monotonic() - started, _cpu_seconds(server) - cpu_before
        cost.machine_cpu_seconds = _machine_cpu_seconds() - machine_before
        said.seek(0)
        if not set(codes) <= set(good_codes):
            sys.exit(f"{commands[0]} ended with {codes}:\n{said.read()[-3000:]}")
    return cost


def redis_cpu_seconds(redis):
    cpu = redis.client.info("cpu")
    return cpu["used_cpu_user"] + cpu["used_cpu_sys"]


def _machine_cpu_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _cpu_seconds(server):
    """Children count once they have been waited for, and each of ours waits for its own, Redis included."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime + (sum(server.cpu_times()[:2]) if server else 0)


def _watch_memory(roots, cost, ended):
    started = time.monotonic()
    # Looking costs CPU, so only short commands are looked at often.
    while not ended.wait(0.2 if time.monotonic() - started < 2 else 1):
        with suppress(psutil.Error):
            processes = [process for root in roots for process in (root, *root.children(recursive=True))]
            sizes = {process: process.memory_info().rss / 1e6 for process in processes}
            cost.peak_mb = max(cost.peak_mb, sum(sizes.values()))
            largest = max((mb for process, mb in sizes.items() if "worker" in process.cmdline()), default=0)
            cost.worker_mb.append((time.monotonic() - started, largest))
