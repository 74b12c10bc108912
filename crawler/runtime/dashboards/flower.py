"""Running Flower, Celery's web dashboard, behind a password."""

import socket

from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.ports import explaining_listen_errors
from crawler.runtime.supervision.processes import CeleryProcess


def check_port(address: str, port: int) -> int:
    """Check that the port is free, and return it. For port 0, choose a free one."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with (
        explaining_listen_errors(address, port),
        socket.create_server((address, port), family=family) as probe,
    ):
        return int(probe.getsockname()[1])


def serve_flower(cluster: Cluster, address: str, port: int, login: str) -> int:
    """Run Flower until it ends or this process is interrupted, and return its exit code."""
    arguments = [
        *("-m", "celery", "-A", "tasks", "--quiet", "flower"),
        f"--address={address}",
        f"--port={port}",
        "--logging=warning",
        "--max_tasks=10000",
        "--purge_offline_workers=600",
        "--tasks_columns=uuid,state,args,result,retries,received,runtime,worker",
    ]
    # The password goes in the environment, since anyone on the machine can read a command line.
    flower = CeleryProcess(cluster, arguments, {"FLOWER_BASIC_AUTH": login})
    try:
        return flower.process.wait()
    finally:
        flower.close()
        # Flower turned the workers' task events on, and they slow every task down.
        cluster.broker.disable_events()
