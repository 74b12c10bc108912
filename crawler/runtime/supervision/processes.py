"""Starting a child Python process for Celery or Flower."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# The folder that holds the `crawler` and `tasks` packages.
PACKAGES_FOLDER = Path(__file__).parents[3]


def start_python(
    arguments: Sequence[str], variables: dict[str, str], files: Sequence[int]
) -> "subprocess.Popen[bytes]":
    """`files` are descriptors that the child inherits."""
    return subprocess.Popen(
        [sys.executable, "-P", "-u", *arguments],
        # Celery imports from the folder that it starts in, where a user's tasks.py would hide ours.
        cwd=Path(__file__).parent,
        env=inherited_environment() | variables,
        stdin=subprocess.DEVNULL,
        # Standard output is for data, so what a spider prints goes to standard error.
        stdout=2,
        pass_fds=files,
        # Ctrl-C must reach only the parent, which then stops its children in order.
        start_new_session=True,
    )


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
