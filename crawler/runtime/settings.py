"""Where a cluster's servers are, and how its workers are set up. Workers get both from the environment."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from crawler.errors import UsageError
from crawler.options import declarations, flag, option
from crawler.runtime.machine import cpu_count
from crawler.runtime.variables import read_variable

SETTING_VARIABLES = {
    "redis": "CRAWLERY_REDIS_URL",
    "store": "CRAWLERY_STORE_URL",
    "state": "CRAWLERY_STATE",
    "broker": "CRAWLERY_BROKER_URL",
    "project": "CRAWLERY_PROJECT",
}
# In a worker or Flower, this holds the file descriptor of a socket to the command that started it.
PARENT_SOCKET_VARIABLE = "CRAWLERY_PARENT_SOCKET"
_WORKER_VARIABLE = "CRAWLERY_WORKER"
# macOS allows 104 bytes, and Linux 108.
_MAX_SOCKET_PATH_BYTES = 100
# Without --concurrency: the pages that a worker works on at once, and the most that it holds.
DEFAULT_CONCURRENCY, DEFAULT_POOL_SIZE = 128, 1000


@dataclass(frozen=True)
class Settings:
    state: Path
    # With no URL, Redis is the embedded one, the store is in the state folder, and Redis is the broker.
    redis: str | None = field(default=None, repr=False)
    store: str | None = field(default=None, repr=False)
    broker: str | None = field(default=None, repr=False)
    project: str | None = None

    @classmethod
    def resolve(cls, **given: str | os.PathLike[str] | None) -> "Settings":
        """Take each setting from `given`, or else from its environment variable."""
        values = {
            name: os.fspath(given.get(name) or read_variable(var)) for name, var in SETTING_VARIABLES.items()
        }
        project, store, broker = values["project"], values["store"], values["broker"]
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,64}", project):
            raise UsageError(f'--project is "{project}", but must be up to 64 letters, digits, "-" and "_"')
        if broker and not re.match(r"(amqps?|pyamqp|rediss?|redis\+socket|unix)://", broker):
            raise UsageError(
                "--broker must be a URL like amqp://USER:PASSWORD@HOST:5672/ or redis://HOST:6379/0"
            )
        state, store = _state_folder(values["state"]), _store_location(store)
        return cls(state, values["redis"] or None, store or None, broker or None, project or None)

    def environment(self) -> dict[str, str]:
        return {variable: str(getattr(self, name) or "") for name, variable in SETTING_VARIABLES.items()}

    def for_child(self) -> "Settings":
        """A child process must not keep the embedded Redis alive, so it gets that one's URL."""
        return replace(self, redis=self.redis_url)

    def command(self, *words: str) -> str:
        """A command to suggest, with this cluster's flags. URLs are left out, as they may hold passwords."""
        inherited = {name: read_variable(variable) for name, variable in SETTING_VARIABLES.items()}
        flags = []
        if self.state != _state_folder(inherited["state"]):
            flags += ["--state", shlex.quote(str(self.state))]
        if self.redis and self.redis != inherited["redis"]:
            flags += ["--redis", "URL"]
        if self.store and self.store != _store_location(inherited["store"]):
            flags += ["--store", "URL" if "://" in self.store else shlex.quote(self.store)]
        if self.broker and self.broker != inherited["broker"]:
            flags += ["--broker", "URL"]
        if self.project and self.project != inherited["project"]:
            flags += ["--project", self.project]
        return " ".join(["crawlery", *words, *flags])

    @property
    def socket(self) -> Path:
        """The embedded Redis's socket. It must fit the system's limit, and go into a URL unescaped."""
        path = self.state / "redis.sock"
        if len(str(path)) <= _MAX_SOCKET_PATH_BYTES and re.fullmatch(r"[A-Za-z0-9_./-]+", str(path)):
            return path
        # TMPDIR is not used, since it can differ between two commands that must find the same socket.
        return Path(f"/tmp/crawlery-{os.getuid()}", f"{sha256(bytes(path)).hexdigest()[:24]}.sock")

    @property
    def redis_url(self) -> str:
        if not self.redis:
            return f"unix://{self.socket}"
        url = re.sub(r"^valkey(s?)://", r"redis\1://", self.redis)
        # Celery's manual writes CERT_REQUIRED, where redis-py wants "required".
        url = re.sub(r"(?i)(?<=[?&]ssl_cert_reqs=)(?:CERT_)?(\w+)", lambda found: found[1].lower(), url)
        return url.replace("redis+socket://", "unix://", 1).replace("virtual_host=", "db=")

    @property
    def store_url(self) -> str:
        # A store knows crawls by name alone, so projects must not share one.
        file = f"results-{self.project}.sqlite" if self.project else "results.sqlite"
        return self.store or str(self.state / file)

    @property
    def may_have_store(self) -> bool:
        """False if it is clear that there is none, even without opening it."""
        return "://" in self.store_url or os.path.exists(self.store_url)

    @property
    def is_one_machine(self) -> bool:
        """Whether only this machine can reach both Redis and the store, and so finish a run."""
        return not (self.redis and self.store_url.lower().startswith("postgres"))


def _state_folder(given: str) -> Path:
    return Path(given or ".crawlery").expanduser().resolve()


def _store_location(given: str) -> str:
    return str(Path(given).expanduser().absolute()) if given and "://" not in given else given


# fmt: off
@dataclass(frozen=True)
class WorkerOptions:
    """The options for the worker processes that one command keeps running."""

    workers: int | None = option(None, int, "N", "Workers", "Worker processes. Default: one for each CPU")
    concurrency: int | None = option(None, int, "N", "Workers",
        "Pages at once in each worker. Without this flag, up to 1,000 run while they only wait for slow "
        "hosts. Default: 128", least=1)
    task_rate: float = option(10_000, float, "PER_SECOND", "Workers",
        "Celery's rate_limit for each worker; 0 lifts it.")
    browsers: int = option(1, int, "N", "Workers", "Browser workers, started once a crawl renders a page.")
    browser_concurrency: int = option(4, int, "N", "Workers", "Pages at once in each of those.", least=1)
    max_memory_mb: int = option(1500, int, "MB", "Workers",
        "Replace a worker that grows past this.", least=100)
    spiders: tuple[Path, ...] = option((), str, "FOLDER", "Workers",
        "Where workers may load spiders from. Default for `worker`: this folder")
    log_level: str = option("warning", str, "LEVEL", "Workers",
        "One of: debug, info, warning, error.", choices=("debug", "info", "warning", "error"))
    log_json: bool = option(False, bool, "", "Workers", "Log a JSON object on each line.")
    # fmt: on

    @property
    def worker_count(self) -> int:
        return cpu_count() if self.workers is None else self.workers

    def __post_init__(self) -> None:
        object.__setattr__(self, "log_level", self.log_level.lower())
        for name, declared in declarations(WorkerOptions).items():
            object.__setattr__(self, name, declared.validate(getattr(self, name), flag(name)))
        for folder in self.spiders:
            if not Path(folder).is_dir():
                raise UsageError(f"--spiders is {folder}, which is not a folder")
        object.__setattr__(self, "spiders", tuple(Path(folder).resolve() for folder in self.spiders))


@dataclass(frozen=True)
class WorkerEnvironment:
    """What a supervisor tells a worker, as JSON in one variable. A plain `celery worker` has the defaults."""

    name: str | None = None
    task_rate: float = WorkerOptions.task_rate
    spiders: Sequence[str] = (".",)
    log_json: bool = False
    # The folder that the supervisor's command was started in.
    working_folder: str = "."
    # How many pages it works on at once, if its pool has room for more that only wait.
    concurrency: int | None = None
    # The file descriptor of its `PageTable`.
    page_table: int | None = None
    # The id of the run that it is dedicated to, if any.
    run: str | None = None

    @classmethod
    def read(cls) -> "WorkerEnvironment":
        return cls(**json.loads(os.environ.get(_WORKER_VARIABLE, "{}")))

    def variables(self) -> dict[str, str]:
        return {_WORKER_VARIABLE: json.dumps(vars(self))}


def parent_socket() -> int | None:
    return int(os.environ.get(PARENT_SOCKET_VARIABLE, 0)) or None
