from contextlib import closing

import pytest

from crawler.browser.browser import Browser
from tests.support.programs import need
from tests.support.server import Server


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with closing(Browser()) as shared:
        yield shared


@pytest.fixture
def site():
    with Server() as server:
        yield server


@pytest.fixture
def other():
    with Server(address="127.0.0.2") as server:
        yield server
