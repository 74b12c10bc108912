"""A real proxy."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from select import select

from tests.support.programs import need
from tests.support.server import authority
from tests.support.waiting import eventually, free_port


@contextmanager
def running_tinyproxy(folder, *settings):
    """Gives its host and port, and its log. `settings` are lines of its configuration."""
    port = free_port()
    config, log = folder / f"{port}.conf", folder / f"{port}.log"
    config.write_text("\n".join([f"Port {port}", "Listen 127.0.0.1", "LogLevel Info", *settings, ""]))
    command = [need("tinyproxy"), "-d", "-c", config]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: "Accepting connections" in log.read_text())
            yield f"127.0.0.1:{port}", log
        finally:
            process.kill()


@contextmanager
def behind_tls(address, connections=1):
    """A TLS front for a few connections to a plain proxy."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority().issue_cert("127.0.0.1").configure_cert(context)

    def relay():
        with (
            suppress(OSError),
            context.wrap_socket(listener.accept()[0], server_side=True) as front,
            socket.create_connection(address.split(":")) as back,
        ):
            while data := (source := select([front, back], [], [])[0][0]).recv(65536):
                (back if source is front else front).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(connections):
            threading.Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
