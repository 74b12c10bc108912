"""The examples and the table of docs/python.md."""

import re
import sys

import pytest

from crawler.demo.server import demo_site
from tests.support.commands import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", PAGE, re.S), ids=lambda _: "")
def test_each_example_runs_and_prints_results(shell, example):
    with demo_site(0) as origin:
        program = shell.start(
            shell.write("example.py", example.replace("http://127.0.0.1:8800", origin)),
            program=sys.executable,
        )
        program.finish()
    assert re.search(r"^(10|41)$", program.stdout, re.M) or len(program.stdout.splitlines()) == 10


def test_every_field_of_a_status_is_explained(cluster_shell, serve):
    cluster_shell.run("seed", serve().url(), "--name", "shop")
    rows = re.findall(r"^\| (`.+?) \|", PAGE.partition("## The fields of a status")[2], re.M)
    assert set(re.findall(r"\w+", " ".join(rows))) == set(cluster_shell.status("shop"))
