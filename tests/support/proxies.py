"""A real proxy."""

import subprocess
from contextlib import contextmanager

from tests.support.programs import need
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
