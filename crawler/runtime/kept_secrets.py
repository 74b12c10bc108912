"""Secrets that are made once, and kept in the state folder."""

import fcntl
import os
from collections.abc import Callable
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.runtime.embedded.embedded_redis import make_state_folder


def kept_secret(path: Path, make: Callable[[], str], variable: str) -> str:
    """Only the file's owner can read it. `variable` is what a user can set in its place."""
    try:
        if not path.exists():
            make_state_folder(path.parent)
            _write_unless_there(path, make())
        return path.read_text("utf-8-sig").strip()
    except (OSError, ValueError):
        raise CrawleryError(f"cannot keep a secret in {path}; set {variable}") from None


def _write_unless_there(path: Path, secret: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        # Of two commands that start at once, the second waits here, and then keeps the first one's secret.
        fcntl.flock(file, fcntl.LOCK_EX)
        if path.exists():
            draft.unlink(missing_ok=True)
            return
        file.truncate()
        print(secret, file=file, flush=True)
        os.fsync(file.fileno())
        draft.rename(path)
