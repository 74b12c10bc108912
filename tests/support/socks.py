"""Real proxies on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support.fetching import refusing_port
from tests.support.programs import need
from tests.support.waiting import eventually


def accepts_connections(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def socks_proxy(folder, *login):
    """microsocks, which wants the user name and password if they are given. Gives its address and its log."""
    with refusing_port() as port:
        command = [need("microsocks"), "-i", "127.0.0.1", "-p", str(port)]
    if login:
        command += ["-u", login[0], "-P", login[1]]
    log = folder / f"microsocks-{port}.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: accepts_connections(port))
            yield f"127.0.0.1:{port}", log
        finally:
            process.kill()
