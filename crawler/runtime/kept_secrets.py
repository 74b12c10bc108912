"""Secrets that are made once, and kept in the state folder."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.runtime.embedded.embedded_redis import make_state_folder


def kept_secret(path: Path, make: Callable[[], str], variable: str) -> str:
    """Only the file's owner can read it. `variable` is what a user can set in its place."""
    try:
        if not path.exists():
            make_state_folder(path.parent)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
                print(make(), file=file, flush=True)
                os.fsync(file.fileno())
                # Of two commands that start at once, the second keeps the first one's secret.
                with suppress(FileExistsError):
                    os.link(file.name, path)
        return path.read_text("utf-8-sig").strip()
    except (OSError, ValueError):
        raise CrawleryError(f"cannot keep a secret in {path}; set {variable}") from None
