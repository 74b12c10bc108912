import pytest

from tests.support.postgres import Postgres


@pytest.fixture
def postgres_url():
    with Postgres() as server:
        yield server.new_database()
