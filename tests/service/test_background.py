"""Work that the console's screens do not wait for."""

import math
import threading

import pytest

from crawler.errors import NotFound
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.console.background import Background
from tests.support.waiting import eventually


def test_slow_work_is_done_once_and_again_only_for_a_new_version():
    background, may_end, calls = Background(None), threading.Event(), []

    def make():
        calls.append(may_end.wait(60))
        return len(calls)

    assert [background.result("sum", 1, make) for _ in range(2)] == [None, None]
    may_end.set()
    assert eventually(lambda: background.result("sum", 1, make)) == 1
    assert eventually(lambda: background.result("sum", 2, make)) == 2


def test_an_error_is_raised_once_and_the_work_is_then_tried_again():
    background, errors = Background(None), [NotFound("gone")]

    def make():
        if errors:
            raise errors.pop()
        return "found"

    with pytest.raises(NotFound):
        eventually(lambda: background.result("run", 1, make))
    assert eventually(lambda: background.result("run", 1, make)) == "found"


def test_a_large_run_is_read_in_another_process(tmp_path):
    with Cluster(Settings(tmp_path)) as cluster:
        # `id` gives the address of the cluster that it is called with.
        assert Background(cluster).read(id, 1) == id(cluster)
        assert Background(cluster).read(id, math.inf) != id(cluster)
