"""Starting workers and Flower so that nothing in the user's folder can stand in for our modules."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crawler.cluster.cluster import Cluster

_PACKAGES = Path(__file__).parents[2]
WORKER = (str(_PACKAGES / "tasks" / "celery_worker.py"), "worker")
FLOWER = ("-m", "celery", "-A", "tasks", "--quiet", "flower")


def start_celery(
    cluster: Cluster,
    arguments: Sequence[str],
    empty_folder: str,
    variables: Mapping[str, str],
    descriptors: Sequence[int] = (),
    **more: Any,
) -> "subprocess.Popen[bytes]":
    """Run WORKER or FLOWER in an empty folder, since Celery imports from the one it starts in."""
    # Those variables are meant for the user's own Celery app.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    if extra := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(
            map(os.path.abspath, [str(_PACKAGES), *extra.split(os.pathsep)])
        )
    # gevent looks hosts up in threads, and a few slow look-ups would take all ten of its default.
    environment.setdefault("GEVENT_THREADPOOL_SIZE", "64")
    if cluster.embedded:
        descriptors = [*descriptors, cluster.embedded.lock]
    return subprocess.Popen(
        [sys.executable, "-P", "-u", *arguments],
        cwd=empty_folder,
        env=environment | cluster.settings.environment() | dict(variables),
        stdin=subprocess.DEVNULL,
        # Standard output is for data, so what a spider prints goes with the progress.
        stdout=2,
        pass_fds=descriptors,
        **more,
    )
