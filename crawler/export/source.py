"""The data that a format's writer is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from crawler.model.capture import Capture

Rows = Callable[[], Iterable[str]]
Files = Callable[[], Iterable[tuple[str, bytes]]]


@dataclass(frozen=True)
class Source:
    """Each function streams the same data from the start whenever it is called.

    So a writer can make two passes, as to find the columns first, without holding the run in memory.
    """

    # Items or records, each as the text of a JSON object.
    rows: Rows = list
    # The name and the content of each file that the spider saved.
    files: Files = list
    # The archived responses.
    responses: Callable[[], Iterable[Capture]] = list
    # Where a writer may keep a large temporary file. None stands for the system's temporary folder.
    temporary_folder: Path | None = None
    # Tells the user of something that the format could not hold.
    warn: Callable[[str], None] = lambda message: None
