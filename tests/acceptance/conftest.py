"""Whole crawls as a user meets them: real commands, workers, Redis and sites."""

import errno
from itertools import count

import pytest

from tests.support.fleet import running_fleet

_HOSTS = count(2)


@pytest.fixture(scope="module")
def _three_workers(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("fleet"), workers=3) as fleet:
        yield fleet


@pytest.fixture
def fleet(_three_workers):
    """Three workers, which a module's tests share."""
    yield _three_workers
    _three_workers.stop_all()


@pytest.fixture
def idle_fleet(tmp_path):
    """A cluster of the test's own, with no workers yet."""
    with running_fleet(tmp_path / "fleet", workers=0) as fleet:
        yield fleet


@pytest.fixture
def site(serve):
    """Like `serve`, on an address of its own: a cluster remembers a host's pace and robots.txt."""

    def start(routes, **how):
        try:
            return serve(routes, address="127.0.{}.{}".format(*divmod(next(_HOSTS), 256)), **how)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
            return pytest.skip("this system has only one loopback address")

    return start
