import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from crawler.errors import CrawleryError
from crawler.export import export, exporter
from crawler.export.folder import pages
from tests.support.commands import ROOT
from tests.support.stores import export_folder, page

# A program that is killed while it writes rows. That is the first pass over them for .jsonl, and the second
# for the other formats. An O_TMPFILE of 0 imitates a kernel that ignores the flag, so files get names.
KILLED_EXPORT = """if True:
    import os, sys
    from crawler.export import export
    if sys.argv[2] == "named":
        os.O_TMPFILE = 0
    passes = [1] if sys.argv[1].endswith(".jsonl") else []
    def rows():
        yield from ('{"url": "%d", "content": "%s"}' % (n, "x" * 50_000) for n in range(100))
        if passes:
            os.kill(os.getpid(), 9)
        passes.append(1)
    export(sys.argv[1], rows)
"""
# This is killed once the pages are staged.
KILLED_FOLDER_EXPORT = f"""if True:
    import os, sys
    sys.path.append({str(ROOT)!r})
    from crawler.export.folder import pages
    from tests.support.stores import export_folder, page
    pages.add_files = lambda *_: os.kill(os.getpid(), 9)
    export_folder(sys.argv[1], page(1, '{{"content": "a"}}'))
"""


def one_row() -> Iterator[str]:
    yield '{"content": "a"}'


def kill_export(target: str, files: str) -> None:
    program = KILLED_FOLDER_EXPORT if target.endswith("/") else KILLED_EXPORT
    assert subprocess.run([sys.executable, "-c", program, target, files]).returncode == -9


def export_one_item(target: str) -> None:
    if target.endswith("/"):
        export_folder(target, page(1, *one_row()))
    else:
        export(target, one_row)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs unnamed files")
@pytest.mark.parametrize("target", ["out.jsonl", "out.sqlite"])
def test_a_killed_export_leaves_only_the_old_file(target: str) -> None:
    Path(target).write_text("old")
    kill_export(target, "unnamed")
    assert (os.listdir(), Path(target).read_text()) == ([target], "old")


@pytest.mark.parametrize("target", ["out.csv", "docs/"])
def test_the_next_export_clears_what_a_killed_one_left(target: str) -> None:
    kill_export(target, "named")
    [left] = os.listdir()
    assert left.endswith(".partial")
    export_one_item(target)
    assert os.listdir() == [target.rstrip("/")]


def test_an_export_leaves_a_running_ones_temporary_file_alone(monkeypatch: pytest.MonkeyPatch) -> None:
    def rows() -> Iterator[str]:
        export("inner.jsonl", one_row)
        yield "{}"

    monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)
    export("outer.jsonl", rows)
    assert sorted(os.listdir()) == ["inner.jsonl", "outer.jsonl"]


@pytest.mark.parametrize("target", ["out.json.gz", "out.parquet", "out.sqlite", "out.xlsx", "docs/"])
def test_a_failed_export_leaves_nothing(target: str, monkeypatch: pytest.MonkeyPatch) -> None:
    def add_files(*_: object) -> None:
        raise CrawleryError("the store went away")

    for module in (exporter, pages):
        monkeypatch.setattr(module, "add_files", add_files)
    with pytest.raises(CrawleryError, match="went away"):
        export_one_item(target)
    assert os.listdir() == []


def test_a_symbolic_link_and_the_files_permissions_are_kept() -> None:
    Path("real").touch(0o600)
    os.symlink("real", "out.jsonl")
    export("out.jsonl", one_row)
    assert os.readlink("out.jsonl") == "real"
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777) == ('{"content": "a"}\n', 0o600)


@pytest.mark.parametrize(("target", "mode"), [("out.jsonl", 0o640), ("out.sqlite", 0o640), ("docs/", 0o750)])
def test_a_new_outputs_permissions_follow_the_umask(target: str, mode: int) -> None:
    previous = os.umask(0o027)
    try:
        export_one_item(target)
    finally:
        os.umask(previous)
    assert os.stat(target).st_mode & 0o777 == mode
