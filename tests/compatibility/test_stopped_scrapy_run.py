"""A Scrapy run that was stopped when pipelines still ran at the end keeps its items, and can be finished."""

import pytest

from tests.compatibility.stored import scrapy_cluster

pytest.importorskip("scrapy")

PIPED = [{"title": f"POST {number}"} for number in range(6)]


def test_the_same_command_finishes_it_with_every_item_through_the_pipelines_once(tmp_path):
    with scrapy_cluster("format_2", tmp_path) as (shell, _):
        assert len(shell.items("posts")) == 3
        assert shell.crawl("posts.py", "--name", "posts") == PIPED
        assert [shell.status("posts")[name] for name in ("run", "done", "items")] == [1, 6, 6]


def test_so_do_resume_and_a_worker(tmp_path):
    with scrapy_cluster("format_2", tmp_path) as (shell, _):
        shell.run("resume", "posts")
        shell.start("worker", "--workers", 1)
        shell.run("wait", "posts")
        assert shell.items("posts") == PIPED
