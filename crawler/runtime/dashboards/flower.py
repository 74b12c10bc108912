"""Running Flower, Celery's web dashboard, behind a password."""

import socket

from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.ports import explaining_listen_errors
from crawler.runtime.settings import PARENT_SOCKET_VARIABLE
from crawler.runtime.supervision.processes import start_python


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
    # Flower ends when it reads the end of this socket, and so whenever this process does.
    own_end, other_end = socket.socketpair()
    with own_end:
        with other_end:
            # The password goes in the environment, since anyone on the machine can read a command line.
            variables = {"FLOWER_BASIC_AUTH": login, PARENT_SOCKET_VARIABLE: str(other_end.fileno())}
            files = [other_end.fileno(), *cluster.locks]
            flower = start_python(arguments, cluster.settings.environment() | variables, files)
        try:
            return flower.wait()
        finally:
            flower.kill()
            flower.wait()
            # Flower turned the workers' task events on, and they slow every task down.
            cluster.broker.disable_events()
