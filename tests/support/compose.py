"""The services of docker-compose.yml, run as plain processes on free loopback ports."""

import re
import subprocess
from contextlib import ExitStack
from shutil import copytree

import yaml

from crawler.runtime.embedded.redis_binary import find_redis
from tests.support.commands import PROGRAMS, ROOT, Shell
from tests.support.postgres import Postgres
from tests.support.programs import need
from tests.support.waiting import eventually, free_port

COMPOSE_FILE = ROOT / "docker-compose.yml"


class Composed:
    """A context manager. Only names, ports and folders differ from what the file says."""

    def __init__(self, folder):
        self.folder = folder
        self.started = {}

    def __enter__(self):
        with ExitStack() as closing:
            postgres = closing.enter_context(Postgres())
            self.ports = {"5432": postgres.port} | {
                p: free_port() for p in ("3002", "6379", "5555", "9555", "9090")
            }
            database = postgres.new_database().rpartition("/")[2]
            given = {"POSTGRES_PASSWORD": postgres.password}
            text = re.sub(r"\$\{(\w+):-(.*?)\}", lambda m: given.get(m[1], m[2]), COMPOSE_FILE.read_text())
            text = text.replace("5432/crawlery", f"5432/{database}")
            self.services = yaml.safe_load(self._on_loopback(text))["services"]
            copytree(ROOT / self.services["worker"]["volumes"][0].partition(":")[0], self.folder / "spiders")
            self.shell = closing.enter_context(Shell(self.folder / "spiders"))
            self._base = self.shell.environment | {"PATH": f"{PROGRAMS}:{self.shell.environment['PATH']}"}
            self._up("redis", find_redis(), "--port", self.ports["6379"], "--bind", "127.0.0.1")
            self.wait_until_healthy("redis")
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *_):
        self._closing.close()

    def _on_loopback(self, text):
        text = re.sub(r"\b(redis|postgres|metrics)(?=:\d{4})|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(rf"\b({'|'.join(self.ports)})\b", lambda found: str(self.ports[found[0]]), text)

    def _environment(self, service):
        given = self.services[service].get("environment", {})
        return self._base | {name: value or "" for name, value in given.items()}

    def _up(self, service, program, *more):
        self.shell.environment = self._environment(service)
        self.started[service] = self.shell.start(
            *self.services[service]["command"][1:], *more, program=program
        )
        # As in `docker compose exec worker`.
        self.shell.environment = self._environment("worker")
        return self.started[service]

    def up(self, service):
        return self._up(service, self.services[service]["command"][0])

    def up_prometheus(self):
        """With the files under deploy/, but looking each second."""
        folder = copytree(
            ROOT / self.services["prometheus"]["volumes"][0].partition(":")[0], self.folder / "p"
        )
        config = folder / "prometheus.yml"
        config.write_text(self._on_loopback(config.read_text()).replace("15s", "1s"))
        flags = [
            flag.replace("=/etc/prometheus", f"={folder}").replace("=/prometheus", f"={folder}/data")
            for flag in self.services["prometheus"]["command"]
        ]
        listen = f"--web.listen-address=127.0.0.1:{self.ports['9090']}"
        self.started["prometheus"] = self.shell.start(*flags, listen, program=need("prometheus"))

    def is_healthy(self, service):
        kind, *words = self.services[service]["healthcheck"]["test"]
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        checked = subprocess.run(
            command, env=self._environment(service), cwd=self.folder, capture_output=True
        )
        return checked.returncode == 0

    def wait_until_healthy(self, service):
        eventually(lambda: self.is_healthy(service), f"{service} to be healthy", every=0.2)
