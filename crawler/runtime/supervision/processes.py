"""Starting a worker or Flower as a child process."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import PARENT_SOCKET_VARIABLE

# The folder that holds the `crawler` and `tasks` packages.
PACKAGES_FOLDER = Path(__file__).parents[3]


class CeleryProcess:
    """A child Python process, with a socket pair through which it notices when its parent dies."""

    def __init__(
        self, cluster: Cluster, arguments: Sequence[str], variables: dict[str, str], files: Sequence[int] = ()
    ) -> None:
        """`files` are descriptors that the child inherits."""
        self.socket, child_socket = socket.socketpair()
        self.socket.setblocking(False)
        environment = inherited_environment() | cluster.settings.environment() | variables
        environment[PARENT_SOCKET_VARIABLE] = str(child_socket.fileno())
        with child_socket:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", *arguments],
                # Celery imports from the folder that it starts in, where a user's tasks.py would hide ours.
                cwd=Path(__file__).parent,
                env=environment,
                stdin=subprocess.DEVNULL,
                # Standard output is for data, so what a spider prints goes to standard error.
                stdout=2,
                pass_fds=[
                    child_socket.fileno(),
                    *files,
                    *([cluster.embedded.lock] if cluster.embedded else []),
                ],
                # Ctrl-C must reach only the parent, which then stops its children in order.
                start_new_session=True,
            )

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.socket.close()


def inherited_environment() -> dict[str, str]:
    # Any CELERY_ variables are meant for the user's own Celery app.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    if python_path := environment.get("PYTHONPATH"):
        # Our packages come first, and relative entries must survive the change of folder.
        folders = [str(PACKAGES_FOLDER), *python_path.split(os.pathsep)]
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
    # gevent resolves host names in a pool of ten threads, which a few slow look-ups would use up.
    environment.setdefault("GEVENT_THREADPOOL_SIZE", "256")
    return environment
