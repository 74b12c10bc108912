"""A real `crawlery serve`, and the calls that tests make to it."""

import json
import os
import re
from contextlib import contextmanager
from itertools import count

import requests

from tests.support.commands import Shell
from tests.support.waiting import eventually, free_port

KEY = "the-operators-key-in-tests"
# Test sites are on loopback, and need no protecting.
LOCAL = ("--allow-private", "--rate", 0)
_addresses = count(1)


def new_address():
    """A server remembers each origin's robots.txt and pages, so no two sites may have the same one."""
    number = next(_addresses)
    return f"127.{os.getpid() % 200 + 20}.{number // 250}.{number % 250 + 1}"


class Served:
    def __init__(self, shell, *flags, key=KEY, program="crawlery"):
        """With no `key`, the server makes its own."""
        self.shell, self.key, self.port, self._flags = shell, key, free_port(), flags
        self._program = program
        self.origin = f"http://127.0.0.1:{self.port}"
        shell.environment["CRAWLERY_API_KEY"] = key or ""
        self.start()

    def start(self):
        self.command = self.shell.start(
            "serve", "--port", self.port, "--workers", 1, *self._flags, program=self._program
        )
        eventually(lambda: "Serving at" in self.command.stderr or self.command.process.poll(), "the server")
        assert self.command.process.poll() is None, self.command.stderr
        self.key = self.key or re.search(r"key=(\S+)", self.command.stderr)[1]

    def kill(self):
        self.command.process.kill()
        self.command.process.wait()

    def request(self, method, path, body=None, *, key=None, headers=None, **more):
        """A `key` of "" sends none."""
        key = self.key if key is None else key
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.origin + path, json=body, headers=headers, timeout=100, **more
            )

    def call(self, method, path, body=None, **more):
        """The JSON of a call that must succeed."""
        response = self.request(method, path, body, **more)
        assert response.ok, f"{response.status_code} {response.text}\n{self.command.stderr}"
        return response.json() if response.content else None

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, body=None, **more):
        return self.call("POST", path, body, **more)

    def refusal(self, status, method, path, body=None, **more):
        """The message of a call that must fail with this status."""
        response = self.request(method, path, body, **more)
        assert response.status_code == status, f"{response.status_code} {response.text}"
        assert response.json()["success"] is False
        return response.json()["error"]

    def new_key(self, **settings):
        return self.post("/api/keys", {"name": "a test"} | settings)["key"]

    def wait(self, name):
        """The status, once the run has ended."""
        return eventually(
            lambda: (
                (status := self.get(f"/api/crawls/{name}"))["state"] not in ("running", "defined") and status
            ),
            f"{name} to end",
        )

    def crawl(self, **definition):
        """The name of a crawl that has run to its end."""
        name = self.post("/api/crawls", definition)["name"]
        self.wait(name)
        return name

    def listed(self, path, noun, **params):
        """The entries of all pages."""
        entries, page = [], {"next": None}
        while True:
            page = self.get(path, **params, cursor=page["next"])
            entries += page[noun]
            if not page["next"]:
                return entries

    def items(self, name, **params):
        return self.listed(f"/api/crawls/{name}/items", "items", **params)

    def scrape(self, url, **fields):
        return self.post("/v2/scrape", {"url": url} | fields)["data"]

    def job(self, path, **fields):
        """The status of a job of Firecrawl's protocol once it has ended, and the path that it is at."""
        path += "/" + self.post(path, fields)["id"]
        return self.wait_for_job(path), path

    def wait_for_job(self, path):
        return eventually(
            lambda: (job := self.get(path))["status"] != "scraping" and job, "the job to end", 200
        )


@contextmanager
def served(folder, *flags, **variables):
    with Shell(folder, **variables) as shell:
        server = Served(shell, *flags)
        yield server
        assert "Traceback" not in server.command.stderr, server.command.stderr


def events_of(response):
    """Each server-sent event as its name, its data and its id."""
    fields = {}
    for line in response.iter_lines(chunk_size=None, delimiter=b"\n"):
        if line and not line.startswith(b":"):
            name, _, value = line.decode().partition(": ")
            fields[name] = value
        elif not line and "data" in fields:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
            fields = {}
