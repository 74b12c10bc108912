"""Flower on this cluster, safe by default."""

import socket
import tempfile

from crawler.cluster.cluster import Cluster
from crawler.cluster.processes import FLOWER, start_celery
from crawler.errors import CrawleryError


def check_port(address: str, port: int) -> int:
    """The port, or a free one for 0."""
    try:
        with socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        ) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise CrawleryError(
            f"cannot listen on {address} port {port}: {error}; give another --port or --address"
        ) from None


def serve_flower(cluster: Cluster, address: str, port: int, login: str) -> int:
    """Run Flower until it ends or this is interrupted, and return its exit code."""
    arguments = [*FLOWER, f"--address={address}", f"--port={port}", "--logging=warning", "--max_tasks=10000"]
    arguments += [
        "--purge_offline_workers=600",
        "--tasks_columns=uuid,state,args,result,retries,received,runtime,worker",
    ]
    ours, theirs = socket.socketpair()
    # In the environment, since anyone on the machine can read a command line.
    variables = {"FLOWER_BASIC_AUTH": login, "CRAWLERY_FLOWER_LIFELINE": str(theirs.fileno())}
    with ours, theirs, tempfile.TemporaryDirectory(prefix="crawlery-flower-") as folder:
        flower = start_celery(
            cluster, arguments, folder, variables, [theirs.fileno()], start_new_session=True
        )
        try:
            return flower.wait()
        finally:
            flower.kill()
            flower.wait()
            cluster.broker.disable_events()
