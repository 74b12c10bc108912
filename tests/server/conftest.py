import pytest

from tests.support.namespaces import Machine
from tests.support.serving import LOCAL, new_address, served


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One server for all of a file's tests, which may reach their sites on loopback."""
    with served(tmp_path_factory.mktemp("server"), *LOCAL) as running:
        yield running


@pytest.fixture
def site(serve):
    """Starts a site on an address of its own."""
    return lambda routes, **how: serve(routes, address=new_address(), **how)


@pytest.fixture
def machine():
    """The test runs in a network of its own, which has only loopback, so nothing can call a real host."""
    with Machine() as made, made.entered():
        yield made
