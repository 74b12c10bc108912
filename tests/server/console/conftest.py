import pytest

from tests.support.console import chromium, visiting


@pytest.fixture
def browser():
    """Playwright has an event loop of its own, so it must not outlast the test."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def user(browser, server):
    """The operator, who has signed in."""
    with visiting(browser, server) as visitor:
        yield visitor
