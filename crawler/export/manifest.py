"""The list of the files that exports have written to a folder. It tells when one of them may be removed.

It also holds the tree of links that led to each file's page. So a folder can be compared with any run, even
after the run that wrote it has been pruned, or its result store is gone.

After a heading, each line is a JSON array: a file's name and the id of its page, or a `Node`. A file whose
page is not known has a line with only its name.

A database table and a webhook have manifests too, in which each row counts as a file.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from crawler.export import atomic
from crawler.model.capture import zstd
from crawler.model.file_links import ASSET_PARSER
from crawler.store.page_nodes import FAILURES, Node
from crawler.store.removals import Fate, Removals
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import Snapshot

# Each call gives the lines of a manifest from the start.
Lines = Callable[[], Iterable[str]]

_LINES_PER_PART = 10_000
# `earlier` has the files that earlier exports wrote, and `current` those that this one writes.
_CREATE_TABLES = """
CREATE TABLE earlier (name PRIMARY KEY, page);
CREATE TABLE current (name PRIMARY KEY, page);
CREATE INDEX current_by_page ON current (page);
CREATE TABLE gone (name PRIMARY KEY);
CREATE VIEW left_over AS SELECT * FROM earlier WHERE name NOT IN (SELECT name FROM current);
CREATE VIEW unchecked AS SELECT * FROM left_over WHERE name NOT IN gone;
"""


@contextmanager
def read_manifest(
    lines: Lines, run: Snapshot, is_own_name: Callable[[str], object], *, with_assets: bool = False
) -> Iterator["Manifest"]:
    """Anyone can edit the file, so only a name that an export could have made counts."""
    with scratch_database() as database:
        database.executescript(_CREATE_TABLES)
        files = (file for file in _files_in(lines) if is_own_name(file[0]))
        database.executemany("INSERT OR REPLACE INTO earlier VALUES (?, ?)", files)
        removals = Removals(
            database, _nodes_in(lines), run, new_is_complete=run.is_complete, with_assets=with_assets
        )
        yield Manifest(database, run, removals)


class Manifest:
    """Add the files, find those that are gone and remove them, save the manifest, and only then write.

    In this order it always lists every file that exports wrote, so the next export recovers from a kill.
    """

    def __init__(self, database: sqlite3.Connection, run: Snapshot, removals: Removals) -> None:
        self._database, self._run, self._removals = database, run, removals

    def add(self, name: str, page: int) -> None:
        self._database.execute("INSERT OR REPLACE INTO current VALUES (?, ?)", (name, page))

    def count_earlier(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM earlier").fetchone()[0])

    def current_files(self) -> Iterator[str]:
        return (name for (name,) in self._database.execute("SELECT name FROM current"))

    def is_current(self, name: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM current WHERE name = ?", (name,)).fetchone())

    def was_written_earlier(self, name: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM earlier WHERE name = ?", (name,)).fetchone())

    def find_gone(self, *, may_remove: bool, keeps_assets: bool = False) -> Iterator[str]:
        """The names of the files whose pages have gone from the site."""
        if may_remove:
            self._mark_gone(of_assets=False)
            # A page that stays as it was may still load any of the assets.
            if not (keeps_assets or any(page.parser != ASSET_PARSER for _, page in self.unchecked_files())):
                self._mark_gone(of_assets=True)
        self._removals.carry_failed_pages()
        for (id,) in self._database.execute("SELECT page FROM unchecked UNION SELECT page FROM current"):
            self._removals.carry_with_ancestors(id)
        return (name for (name,) in self._database.execute("SELECT name FROM gone"))

    def _mark_gone(self, *, of_assets: bool) -> None:
        for name, id in self._database.execute("SELECT * FROM left_over"):
            if page := self._removals.old_page(id):
                is_asset = page.parser == ASSET_PARSER
                is_gone = is_asset == of_assets and self._is_gone(page)
            else:
                is_gone = self._has_read_whole_site
            if is_gone:
                self._database.execute("INSERT OR IGNORE INTO gone VALUES (?)", (name,))

    def _is_gone(self, page: Node) -> bool:
        fate = self._removals.fate_of_page(page)
        # If the run has other items for a failed page, it has found this one elsewhere, or replaced it.
        return fate is Fate.GONE or (fate is Fate.FAILED and self._has_current_file(page.id))

    def _has_current_file(self, page: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM current WHERE page = ?", (page,)).fetchone())

    @cached_property
    def _has_read_whole_site(self) -> bool:
        """Only a run that has done so can show that a file is gone when the file's page is not known."""
        if not (self._run.is_complete and self._run.row.publication == "healthy"):
            return False
        return not any(node.result in FAILURES for node in self._removals.known_nodes())

    def unchecked_files(self) -> Iterator[tuple[str, Node]]:
        """The files of earlier exports that stay as they are, each with its page."""
        rows = self._database.execute("SELECT * FROM unchecked")
        return ((name, page) for name, id in rows if (page := self._removals.old_page(id)))

    def lines(self) -> Iterator[str]:
        files = self._database.execute(
            "SELECT * FROM current UNION ALL SELECT * FROM unchecked ORDER BY name"
        )
        yield from (name if page is None else json.dumps([name, page]) for name, page in files)
        yield from map(json.dumps, self._nodes())

    def parts(self) -> Iterator[bytes]:
        """Its lines in compressed parts, for a database. `lines_in_parts` reads them."""
        lines = self.lines()
        while batch := list(islice(lines, _LINES_PER_PART)):
            yield zstd.compress("\n".join(batch).encode())

    def save(self, path: Path, heading: str) -> None:
        with atomic.atomic_write(path) as output:
            output.write(f"# {heading}\n".encode())
            output.writelines(f"{line}\n".encode() for line in self.lines())

    def _nodes(self) -> Iterator[Node]:
        yield from self._removals.known_nodes()
        # The run may have kept pages from before this folder was first written.
        yield from (node for node in self._run.kept_nodes() if not self._removals.old_page(node.id))


def _files_in(lines: Lines) -> Iterator[tuple[str, int | None]]:
    for line in _values_in(lines):
        match line:
            case [str(name), int(page)] if _fits_64_bits(page):
                yield name, page
            case str(name):
                yield name, None


def _nodes_in(lines: Lines) -> Iterator[Node]:
    for line in _values_in(lines):
        match line:
            case [int(), int() | None, int(), int(), str(), str(), str(), int() | None, int(), int()]:
                if all(_fits_64_bits(value) for value in line if isinstance(value, int)):
                    yield Node._make(line)


def _fits_64_bits(number: int) -> bool:
    return -(2**63) <= number < 2**63


def _values_in(lines: Lines) -> Iterator[object]:
    """A line that is damaged is passed over, which at worst leaves a file in place."""
    for line in map(str.strip, lines()):
        with suppress(ValueError):
            yield json.loads(line) if line.startswith("[") else line


def lines_in_parts(parts: Iterable[bytes]) -> Iterator[str]:
    return (line for part in parts for line in zstd.decompress(part).decode().split("\n"))


def lines_of(path: Path) -> Lines:
    def read() -> Iterator[str]:
        with suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from file

    return read
