"""A real site, against another crawler."""

import pytest

from tests.support.lifetimes import SHORT_LIFETIMES
from tests.support.python_docs import python_docs

pytestmark = pytest.mark.long


@pytest.fixture
def docs(shell, tmp_path):
    with python_docs(shell, tmp_path) as server:
        yield server


def test_pythons_documentation_gives_the_pages_that_wget_finds(shell, docs):
    shell.run("run", docs.home, "--rate", 0, "-o", "pages.jsonl")
    assert sorted(item["url"] for item in shell.read_items("pages.jsonl")) == docs.pages
    assert len(docs.log) == len(set(docs.log))
    assert shell.processes() == []


def test_a_resumed_crawl_of_it_is_whole_while_robots_txt_keeps_expiring(shell, docs):
    shell.environment |= SHORT_LIFETIMES
    command = ("run", docs.home, "--rate", 30, "-o", "pages.jsonl")
    shell.run(*command, "--max-pages", 12)
    shell.run(*command)
    assert sorted(item["url"] for item in shell.read_items("pages.jsonl")) == docs.pages
    assert docs.log.count(("/robots.txt", 404)) >= 5
