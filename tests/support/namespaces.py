"""Machines made of network namespaces. They are joined to each other, and to no other network."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.programs import need


class Machine:
    """A context manager. Skips the test where namespaces are not permitted, except in CI."""

    def __init__(self):
        self.name = f"crawlery-{os.urandom(4).hex()}"
        self._ip, self._nft = need("ip"), need("nft")

    def __enter__(self):
        made = subprocess.run([self._ip, "netns", "add", self.name], capture_output=True, text=True)
        if made.returncode:
            give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
            give_up(f"cannot make a network namespace: {made.stderr.strip()}")
        self.ip("link set lo up")
        return self

    def __exit__(self, *_):
        subprocess.run([self._ip, "netns", "delete", self.name], check=True)

    def ip(self, command):
        subprocess.run([self._ip, "-n", self.name, *command.split()], check=True)

    def start_network(self, address):
        self.ip("link add switch type bridge")
        self.ip(f"address add {address}/24 dev switch")
        self.ip("link set switch up")

    def join(self, hub, address):
        port = self.name[-8:]
        hub.ip(f"link add p{port} type veth peer name cable netns {self.name}")
        hub.ip(f"link set p{port} master switch up")
        self.ip(f"address add {address}/24 dev cable")
        self.ip("link set cable up")

    @contextmanager
    def entered(self):
        """Sockets, threads and processes that this thread starts meanwhile are on the machine for good."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            _enter(there)
            try:
                yield
            finally:
                _enter(home)

    @contextmanager
    def cut_off(self):
        """Packets from other machines vanish, so connections hang rather than fail."""
        self._rules(
            "table inet cut { chain in { type filter hook input priority 0; iifname cable drop; };"
            " chain out { type filter hook output priority 0; oifname cable drop; }; }"
        )
        try:
            yield
        finally:
            self._rules("delete table inet cut")

    def _rules(self, rules):
        subprocess.run([self._ip, "netns", "exec", self.name, self._nft, rules], check=True)


def _enter(namespace):
    # os.setns is new in Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
