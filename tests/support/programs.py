"""Programs that some tests need beside Python."""

import os
import shutil
from pathlib import Path

import pytest


def need(name: str) -> str:
    """The program's path. Without it the test is skipped, except in CI, where a skip would go unseen."""
    # Debian keeps servers in sbin, which is not on an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin")
    if path:
        return path
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{name} is not installed, and CI must run every test")
    pytest.skip(f"{name} is not installed")


def need_file(path: Path) -> Path:
    """As `need`, for something that `make test` installs if it can."""
    if not path.exists():
        give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        give_up(f"{path} is missing")
    return path
