import pytest

from tests.support.scrapy_runs import Comparison, numbered_pages


@pytest.fixture
def compare(shell, serve):
    pytest.importorskip("scrapy")
    return lambda source, routes=lambda: numbered_pages(3): Comparison(shell, serve, source, routes)
