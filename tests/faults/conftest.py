import sys

import pytest

from tests.support.victim import GrowingSite


@pytest.fixture(autouse=True)
def _needs_linux():
    if sys.platform != "linux":
        pytest.skip("these faults are made with /proc and prlimit")


@pytest.fixture
def site():
    with GrowingSite(chains=60) as site:
        yield site


@pytest.fixture(params=["queued", pytest.param("simple", marks=pytest.mark.long)])
def scheduler(request):
    return request.param
