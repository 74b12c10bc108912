import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crawler.export import export

# A program that exports a given number of empty items.
EXPORT = """if True:
    import itertools, sys
    from crawler.export import export
    export(sys.argv[1], lambda: itertools.islice(itertools.repeat("{}"), int(sys.argv[2])))
"""


def one_row() -> Iterator[str]:
    yield '{"content": "a"}'


@pytest.mark.parametrize("target", ["-", "/dev/stdout", "link.jsonl"])
def test_standard_output_is_appended_to(target: str) -> None:
    os.symlink("/dev/stdout", "link.jsonl")
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        subprocess.run([sys.executable, "-c", EXPORT, target, "1"], stdout=log, check=True)
    assert Path("log").read_text() == "before\n{}\n"


@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_a_reader_that_leaves_is_no_error(target: str) -> None:
    command = [sys.executable, "-c", EXPORT, target, str(10**12)]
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
