import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from crawler import errors
from crawler.errors import CrawleryError
from crawler.export import check_output, export

# Dies while its rows are being written: on their first reading for .jsonl, on their second for the rest.
KILLED = """if True:
    import os, sys
    from crawler.export import export
    if sys.argv[2] == "named":
        vars(os).pop("O_TMPFILE", None)
    readings = [1] if sys.argv[1].endswith(".jsonl") else []
    def rows():
        yield from ('{"url": "%d", "content": "%s"}' % (n, "x" * 50_000) for n in range(100))
        if readings:
            os.kill(os.getpid(), 9)
        readings.append(1)
    export(sys.argv[1], rows)
"""
ENDLESS = """if True:
    import itertools, sys
    from crawler.export import export
    export(sys.argv[1], lambda: itertools.islice(itertools.repeat("{}"), int(sys.argv[2])))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def one_row() -> Iterator[str]:
    yield '{"content": "a"}'


def kill_export(target: str, files: str) -> None:
    assert subprocess.run([sys.executable, "-c", KILLED, target, files]).returncode == -9


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs nameless files")
@pytest.mark.parametrize("target", ["out.jsonl", "out.sqlite"])
def test_a_killed_export_leaves_only_the_old_file(target: str) -> None:
    Path(target).write_text("old")
    kill_export(target, "nameless")
    assert (os.listdir(), Path(target).read_text()) == ([target], "old")


@pytest.mark.parametrize("target", ["out.csv", "docs/"])
def test_the_next_export_clears_what_a_killed_one_left(target: str) -> None:
    kill_export(target, "named")
    [left] = os.listdir()
    assert left.endswith(".partial")
    export(target, one_row)
    assert os.listdir() == [target.rstrip("/")]


def test_an_export_leaves_a_living_ones_work_alone(monkeypatch: pytest.MonkeyPatch) -> None:
    def rows() -> Iterator[str]:
        export("inner.jsonl", one_row)
        yield "{}"

    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    export("outer.jsonl", rows)
    assert sorted(os.listdir()) == ["inner.jsonl", "outer.jsonl"]


@pytest.mark.parametrize("target", ["out.json.gz", "out.parquet", "out.sqlite", "docs/"])
def test_a_failed_export_leaves_nothing(target: str) -> None:
    def files() -> Iterator[tuple[str, bytes]]:
        raise CrawleryError("the store went away")

    with pytest.raises(CrawleryError, match="went away"):
        export(target, one_row, files)
    assert os.listdir() == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("target", ["out.csv.gz", "out.parquet", "out.sqlite"])
def test_a_full_disk_is_named(target: str) -> None:
    os.symlink("/dev/full", target)
    with pytest.raises(CrawleryError, match="No space left"):
        export(target, one_row)


def test_a_link_and_its_files_mode_are_kept() -> None:
    Path("real").touch(0o600)
    os.symlink("real", "out.jsonl")
    export("out.jsonl", one_row)
    assert os.readlink("out.jsonl") == "real"
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777) == ('{"content": "a"}\n', 0o600)


@pytest.mark.parametrize("target", ["-", "/dev/stdout", "link.jsonl"])
def test_standard_output_is_appended_to(target: str) -> None:
    os.symlink("/dev/stdout", "link.jsonl")
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        subprocess.run([sys.executable, "-c", ENDLESS, target, "1"], stdout=log, check=True)
    assert Path("log").read_text() == "before\n{}\n"


@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_a_reader_that_leaves_is_no_error(target: str) -> None:
    command = [sys.executable, "-c", ENDLESS, target, str(10**12)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        assert process.stdout.readline() == b"{}\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_named_pipe_is_written_to_in_its_format() -> None:
    os.mkfifo("pipe.csv")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(export, "pipe.csv", one_row)
        assert Path("pipe.csv").read_text("utf-8-sig") == "content\na\n"
    assert writing.result() == 1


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
