"""A private PostgreSQL server on a free loopback port."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg

from tests.support.programs import need
from tests.support.socks import accepts_connections
from tests.support.waiting import eventually, free_port


class Postgres:
    """A context manager. `new_database()` gives the URL of an empty database, with a password in it."""

    def __init__(self, *, durable: bool = False) -> None:
        """Unless it is `durable`, it does not sync its log, and has a small cache."""
        self._durable = durable
        self._program_folder = _program_folder()
        self.password = secrets.token_hex(8)
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None
        # PostgreSQL refuses to run as root.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        # The server may run as another user, who could not enter pytest's own folder.
        self._folder = Path(tempfile.mkdtemp(prefix="crawlery-postgres-"))
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://crawlery:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding: str = "UTF8") -> str:
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return self.url(name)

    def start(self) -> None:
        """Start the server, or start it again with the same data and port. Returns once it answers."""
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        settings += [] if self._durable else ["fsync=off", "shared_buffers=32MB"]
        log = self._folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [self._program_folder / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)],
                stdout=output,
                stderr=output,
                **self._as_owner(),
            )
        deadline = time.monotonic() + 60
        while not self._accepts_connections():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """End the server at once, as a crash would: the next start recovers from its log."""
        if self._process is not None and self._process.poll() is None:
            self.thaw()
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(60)
        self._process = None

    @contextmanager
    def behind_pgbouncer(self, url: str) -> Iterator[str]:
        """Gives the URL through a PgBouncer that resets the connection after each transaction."""
        port = free_port()
        (self._folder / "users").write_text(f'"crawlery" "{self.password}"')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = md5\nauth_file = users\n"
            "pool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        with subprocess.Popen([need("pgbouncer"), "-q", "pgbouncer.ini"], **self._as_owner()) as process:
            try:
                eventually(lambda: accepts_connections(port), "PgBouncer to start")
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                process.kill()

    def cpu_seconds(self) -> float:
        """Of all its processes, including those that have ended."""
        assert self._process is not None
        server = psutil.Process(self._process.pid)
        while True:
            # A child that ends meanwhile adds its time to the server's, so the sum is begun again.
            with suppress(psutil.NoSuchProcess):
                return sum(sum(process.cpu_times()[:4]) for process in (server, *server.children()))

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        """Leave connections open, but answer nothing."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number: int) -> None:
        assert self._process is not None
        server = psutil.Process(self._process.pid)
        server.send_signal(number)
        for child in server.children():
            try:
                child.send_signal(number)
            except psutil.NoSuchProcess:
                continue

    def _initialise(self) -> None:
        (self._folder / "password").write_text(self.password)
        if self._owner:
            for path in (self._folder, self._folder / "password"):
                os.chown(path, self._owner.pw_uid, self._owner.pw_gid)
        arguments = "-D data -U crawlery --pwfile=password --auth=md5 -E UTF8 --locale=C --no-sync".split()  # noqa: SIM905
        done = subprocess.run(
            [self._program_folder / "initdb", *arguments], capture_output=True, text=True, **self._as_owner()
        )
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stderr}")

    def _as_owner(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"cwd": self._folder, "stdin": subprocess.DEVNULL}
        if self._owner:
            arguments |= {"user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}
        return arguments

    def _accepts_connections(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


def _program_folder() -> Path:
    # Debian keeps the server's programs off the PATH, in a folder for each version.
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    return (newest or Path(need("initdb")).resolve()).parent
