"""Saving a spec that `learn` or `mend` has made."""

from pathlib import Path

from crawler.cli.output import print_stderr
from crawler.errors import CrawleryError
from crawler.export.atomic import atomic_write


def save_spec(path: Path, text: str) -> None:
    """A file that is replaced is kept beside it, and its kind of line end stays."""
    try:
        before = path.read_bytes() if path.is_file() else b""
        data = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
        if before and before != data:
            (backup := path.with_name(f"{path.name}.bak")).write_bytes(before)
            print_stderr(f"The earlier {path.name} is kept as {backup.name}")
        with atomic_write(path) as file:
            file.write(data)
    except OSError as error:
        raise CrawleryError(f"cannot write {path}: {error.strerror}") from None
