"""Saving a spec that `learn` or `mend` has made."""

import logging
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.export.atomic import atomic_write

log = logging.getLogger(__name__)


def save_spec(path: Path, text: str) -> None:
    """A file that is replaced is kept beside it, and its kind of line end stays."""
    try:
        before = path.read_bytes() if path.is_file() else b""
        data = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
        if before and before != data:
            (backup := path.with_name(f"{path.name}.bak")).write_bytes(before)
            log.info("The earlier %s is kept as %s", path.name, backup.name)
        with atomic_write(path) as file:
            file.write(data)
    except OSError as error:
        raise CrawleryError(f"cannot write {path}: {error.strerror}") from None
