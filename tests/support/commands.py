"""The real `crawlery` and `celery` commands, run in a folder of their own."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
_MARK = "TEST_SHELL_ID"


class Started:
    """A command in the background. What it prints goes to files, so that it never waits for a reader."""

    def __init__(self, command, folder, environment):
        self._files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._files[0],
            stderr=self._files[1],
            start_new_session=True,
        )

    def _read(self, file):
        return os.pread(file.fileno(), 1 << 26, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._read(self._files[0])

    @property
    def stderr(self):
        return self._read(self._files[1])

    def workers(self):
        """The Celery workers that it has started and that are alive."""
        found, family = [], psutil.Process(self.process.pid).children()
        for process in family:
            with suppress(psutil.Error):
                words = process.cmdline()
                if any(word.endswith("/reaper.py") for word in words):
                    family += process.children()
                # A launcher has the same command line, but not yet a worker's name.
                elif "worker" in words and process.name().startswith(("fetch-", "render-", "run-")):
                    found.append(process)
        return found

    def finish(self, code=0, seconds=200):
        assert self.process.wait(seconds) == code, self.stderr
        return self

    def close(self):
        self.process.wait()
        for file in self._files:
            file.close()


class Shell:
    """A user's terminal in `folder`. Closing it ends every process that descends from its commands."""

    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CRAWLERY_", "CELERY_", "FLOWER_"))
            and not name.lower().endswith("_proxy")
        }
        # Every descendant inherits the mark, so even an orphan can be told from others' processes.
        self._id = os.urandom(8).hex()
        self.environment = inherited | {_MARK: self._id} | variables
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        def kill_all():
            for process in (left := self.processes()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return not left

        eventually(kill_all, "the test's processes to end")
        for started in self._started:
            started.close()

    def processes(self):
        """Everything that its commands started and that is still alive."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                # Redis writes its title over its environment, so it is known by its folder.
                is_our_redis = "-server" in process.name() and Path(process.cwd()).is_relative_to(self.folder)
                if is_our_redis or process.environ().get(_MARK) == self._id:
                    found.append(process)
        return found

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def run(self, *arguments, code=0, stdin="", seconds=200):
        """Run `crawlery` to its end, and check its exit code."""
        done = subprocess.run(
            [PROGRAMS / "crawlery", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
        assert done.returncode == code, f"exit code {done.returncode}\n{done.stderr}"
        return done

    def start(self, *arguments, program="crawlery", folder=None):
        started = Started([PROGRAMS / program, *map(str, arguments)], folder or self.folder, self.environment)
        self._started.append(started)
        return started

    def crawl(self, *arguments, code=0, seconds=200):
        """The items of a `crawlery run` with one worker and no rate limit, unless the arguments differ."""
        done = self.run("run", "--workers", 1, "--rate", 0, "-o", "-", *arguments, code=code, seconds=seconds)
        return json_lines(done.stdout)

    def status(self, name):
        return json.loads(self.run("status", name, "--json").stdout)

    def items(self, name):
        return json_lines(self.run("export", name).stdout)

    def records(self, name):
        return json_lines(self.run("export", name, "--pages").stdout)

    def read_items(self, file):
        return json_lines((self.folder / file).read_text(encoding="utf-8"))


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]
