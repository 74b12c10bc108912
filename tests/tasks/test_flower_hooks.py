import psutil
import pytest

from tests.support.waiting import eventually


def listening_addresses(pid):
    return [c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]


@pytest.mark.parametrize(
    ("flags", "variables", "address"),
    [
        ((), {}, "127.0.0.1"),
        (("--address=127.0.0.2",), {}, "127.0.0.2"),
        ((), {"FLOWER_ADDRESS": "127.0.0.3"}, "127.0.0.3"),
    ],
)
def test_a_plain_flower_listens_on_loopback_unless_given_an_address(cluster_shell, flags, variables, address):
    cluster_shell.environment |= variables
    flower = cluster_shell.start("-A", "tasks", "flower", "--port=0", *flags, program="celery")
    assert eventually(lambda: listening_addresses(flower.process.pid), "Flower to listen") == [address]


def test_flower_ends_when_its_command_is_killed(cluster_shell):
    command = cluster_shell.start("flower", "--port", 0)
    (flower,) = eventually(psutil.Process(command.process.pid).children, "Flower to start")
    eventually(lambda: listening_addresses(flower.pid), "Flower to listen")
    command.process.kill()
    eventually(lambda: not cluster_shell.processes(), "Flower to end")
