import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from crawler import errors
from crawler.errors import CrawleryError
from crawler.export import check_output, export


def one_row() -> Iterator[str]:
    yield '{"content": "a"}'


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("target", ["out.csv.gz", "out.parquet", "out.sqlite", "out.xlsx"])
def test_a_full_disk_is_named(target: str) -> None:
    os.symlink("/dev/full", target)
    with pytest.raises(CrawleryError, match="No space left"):
        export(target, one_row)


def test_saved_files_are_added_beside_the_export() -> None:
    Path("files").mkdir()
    Path("files/mine.txt").write_text("mine")
    Path("files/ab.png").write_bytes(b"")
    export("out.csv", one_row, lambda: iter([("ab.png", b"\x89PNG"), ("cd", b"")]))
    found = {path.name: path.read_bytes() for path in Path("files").iterdir()}
    assert found == {"mine.txt": b"mine", "ab.png": b"\x89PNG", "cd": b""}


def test_a_saved_file_cannot_leave_its_folder() -> None:
    with pytest.raises(CrawleryError, match="not a hash"):
        export("out.csv", one_row, lambda: iter([("../escaped", b"x")]))
    assert os.listdir() == []


def test_a_database_with_other_tables_is_not_replaced() -> None:
    export("out.sqlite", one_row)
    with closing(sqlite3.connect("out.sqlite")) as database:
        database.execute("CREATE TABLE mine (a)")
    with pytest.raises(CrawleryError, match="holds the table 'mine'"):
        export("out.sqlite", one_row)


def test_an_old_databases_log_is_not_played_into_the_new_one() -> None:
    with closing(sqlite3.connect("out.sqlite", isolation_level=None)) as viewer:
        viewer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE items (old)")
        export("out.sqlite", one_row)
        with closing(sqlite3.connect("out.sqlite")) as database:
            assert database.execute("SELECT content FROM items").fetchall() == [("a",)]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("out.jsnl", 'did you mean ".jsonl"'),
        ("out.parquet.gz", "cannot tell the format"),
        ("docs", 'with "/" for a folder'),
        ("", "cannot tell the format"),
        ("missing/out.csv", "there is no folder"),
        ("folder.csv", "it is a folder"),
        ("file/", "it is a file"),
        ("x" * 300 + ".csv", "too long"),
        ("loop.csv", "symbolic links"),
        ("/dev/fd/987", "Bad file descriptor"),
    ],
)
def test_a_bad_output_is_refused_beforehand(target: str, message: str) -> None:
    Path("folder.csv").mkdir()
    Path("file").touch()
    os.symlink("loop.csv", "loop.csv")
    with pytest.raises(CrawleryError, match=message):
        check_output(target)


def test_a_missing_extra_is_refused_beforehand(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(CrawleryError, match=r"pip install .*\[parquet\]"):
        check_output("out.parquet")


def test_checking_leaves_nothing_behind() -> None:
    for target in ("out.sqlite", "out.csv.gz", "docs/", ".", "-"):
        check_output(target)
    assert os.listdir() == []
