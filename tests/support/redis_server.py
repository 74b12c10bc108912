"""A private Redis on a free loopback port."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import redis

from crawler.runtime.embedded.redis_binary import find_redis
from tests.support.waiting import eventually, free_port


class RedisServer:
    """A context manager. `settings` are Redis's own, with "_" for "-"."""

    def __init__(self, address="127.0.0.1", *, has_priority=False, **settings):
        self.has_priority = has_priority
        self.port = free_port(address)
        self.url = f"redis://{address}:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, password=settings.get("requirepass"), protocol=2)
        self.process = None
        self._settings = {"bind": address, "port": self.port, "appendonly": "yes", "save": "", **settings}

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="crawlery-redis-")
        self.folder = self._folder.name
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()
        self._folder.cleanup()

    def start(self):
        """Start it, or start it again on the same data and port."""
        words = [
            word
            for name, value in self._settings.items()
            for word in ("--" + name.replace("_", "-"), str(value))
        ]
        self.process = subprocess.Popen([find_redis(), *words], cwd=self.folder, stdout=subprocess.DEVNULL)
        # A benchmark may ask for this, so that other processes interrupt Redis's calls less.
        if self.has_priority and os.geteuid() == 0:
            os.setpriority(os.PRIO_PROCESS, self.process.pid, -15)
        eventually(self._answers, "Redis to start", every=0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "Redis ended as it started"
        with suppress(redis.ConnectionError):
            return self.client.dbsize() >= 0
        return False


def log_size(folder):
    """The file that Redis is appending to in this folder, and how much it holds."""
    files = [*Path(folder).glob("appendonlydir/*.incr.aof"), *Path(folder).glob("appendonly.aof")]
    newest = max(files, key=lambda file: (len(file.name), file.name))
    return newest, newest.stat().st_size


def cut_log(folder, mark):
    """Undo what a dead Redis wrote after `log_size` gave this mark, or after a rewrite since then."""
    newest, _ = log_size(folder)
    os.truncate(newest, mark[1] if newest == mark[0] else 0)
