"""What a run's keys must hold, worked out apart from the frontier's scripts."""

from collections import Counter
from dataclasses import dataclass, field

from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.spilling import Slice
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import host_of

WAITING = ("sent", "retrying", "resting")


@dataclass
class Ledger:
    """What a test knows of a run from the calls that it has made."""

    run: Run
    accepted: set[str] = field(default_factory=set)
    # The pages that only a redirect chain has marked as seen.
    taken: set[str] = field(default_factory=set)
    # For each request that has ended: its outcome, its items, and whether it spent the budget.
    ended: dict[str, tuple[str, int, bool]] = field(default_factory=dict)
    # The same, as a result store that was given the outbox would have it.
    stored: dict[str, tuple[str, int]] = field(default_factory=dict)
    # Every block of spilled entries that was ever made, by its id.
    blocks: dict[str, bytes] = field(default_factory=dict)
    is_stopped: bool = False
    is_seeding: bool = True

    def check(self, keys):
        prefix = f"run:{self.run.id}"
        run = _numbers(keys[prefix])
        queues = self.queues(keys)
        leases = {token: lease for token, lease in leases_in(keys).items() if lease["run"] == self.run.id}
        urls = {
            "queued": [QueuedRequest.decode(entry).url for entries in queues.values() for entry in entries],
            "active": [QueuedRequest.decode(lease["entry"]).url for lease in leases.values()],
        }
        for outcome in ("done", "failed", "skipped"):
            urls[outcome] = [url for url, ending in self.ended.items() if ending[0] == outcome]

        assert sorted(url for some in urls.values() for url in some) == sorted(self.accepted)
        assert run["discovered"] == run["seen"] - len(self.taken) == len(self.accepted)
        for state, some in urls.items():
            assert run[state] == len(some), state
            for host in {host_of(url) for url in self.accepted}:
                own = _numbers(keys[f"{prefix}:host:{host}"])
                assert own[state] == sum(host_of(url) == host for url in some), (state, host)
                assert own["accepted"] == sum(host_of(url) == host for url in self.accepted)
        assert run["items"] == sum(items for _, items, _ in self.ended.values())
        assert run["pages"] == sum(is_page for _, _, is_page in self.ended.values())
        assert not run["max_pages"] or run["pages"] + run["active"] <= run["max_pages"]
        assert run["resting"] == sum(lease["state"] == "resting" for lease in leases.values())
        assert run["committed"] - run["drained"] == keys.get(f"{prefix}:outbox", 0)

        stats = _numbers(keys.get(f"{prefix}:stats", {}))
        assert stats["failed:why_failed"] == len(keys.get(f"{prefix}:failed", ())) == run["failed"]
        assert stats["skipped:why_skipped"] == run["skipped"]
        waiting = {token for token, lease in leases.items() if lease["state"] in WAITING}
        assert keys.get(f"{prefix}:waiting", set()) == waiting
        assert set(keys.get(f"{prefix}:ready", ())) == {host_of(url) for url in urls["queued"]}
        ranked = [(key, rank) for key in keys if key.startswith(f"{prefix}:ranks:") for rank in keys[key]]
        assert {key.replace(":ranks:", f":queue:{rank}:") for key, rank in ranked} == set(queues)
        self._check_state(keys, run)
        self._check_spilling(keys, run)

    def queues(self, keys):
        """By the key of its head, all the entries of each queue, in order."""
        prefix, queues = f"run:{self.run.id}", {}
        self.blocks |= {id: text.encode() for id, text in keys.get(f"{prefix}:unstored-blocks", {}).items()}
        for part in ("queue", "slices", "tail"):
            for key, members in _starting(keys, f"{prefix}:{part}:").items():
                if part == "slices":
                    members = [
                        entry.decode() for text in members for entry in self.entries(Slice.parse(text))
                    ]
                queues.setdefault(key.replace(f":{part}:", ":queue:"), []).extend(members)
        return queues

    def entries(self, slice):
        return self.blocks[slice.block].split(b"\n")[slice.start : slice.start + slice.size]

    def _check_spilling(self, keys, run):
        prefix = f"run:{self.run.id}"
        heads, slices, tails = (_starting(keys, f"{prefix}:{part}:") for part in ("queue", "slices", "tail"))
        in_redis = [entry for entries in (*heads.values(), *tails.values()) for entry in entries]
        assert run["queue_bytes"] == sum(map(len, in_redis))
        assert run["spilled"] == run["queued"] - len(in_redis)
        split = {tuple(key.split(":")[3:]) for key in (*slices, *tails)}
        for host in {host_of(url) for url in self.accepted}:
            own = _numbers(keys[f"{prefix}:host:{host}"])
            assert own["split_queues"] == sum(name == host for _, name in split)
            assert own["queued"] - own["spilled"] == sum(f"//{host}/" in entry for entry in in_redis)
        wake_time = keys.get("wake-times", {}).get(self.run.id)
        assert (
            wake_time is None if keys[prefix]["state"] != "running" else int(wake_time) == run["asleep_until"]
        )

    def _check_state(self, keys, run):
        state = keys[f"run:{self.run.id}"]["state"]
        assert (self.run.id in keys.get("running", ())) == (state == "running")
        assert (state == "stopped") == self.is_stopped
        if state == "finished":
            assert not self.is_seeding
            assert run["active"] == 0
            assert run["queued"] == 0 or 0 < run["max_pages"] <= run["pages"]
            assert {url: self.stored.get(url) for url in self.ended} == {
                url: ending[:2] for url, ending in self.ended.items()
            }


def _starting(keys, start):
    return {key: value for key, value in keys.items() if key.startswith(start)}


def leases_in(keys):
    return {key.removeprefix("lease:"): lease for key, lease in keys.items() if key.startswith("lease:")}


def check_cluster(keys):
    """The counts that all runs share, and that every lease has a way to expire."""
    leases, cluster = leases_in(keys), _numbers(keys.get("cluster", {}))
    assert {*keys.get("deadlines", ()), *keys.get("unreceived:fetch", ()), *keys.get("resends", ())} == set(
        leases
    )
    states = Counter(lease["state"] for lease in leases.values())
    assert cluster["busy:fetch"] == states["sent"] + states["fetching"] + states["parsing"]
    busy = [lease for lease in leases.values() if lease["state"] in ("sent", "fetching", "parsing")]
    assert cluster["unproven"] == sum(lease.get("unproven") == "1" for lease in busy)
    stalled = [lease["state"] for lease in leases.values() if lease.get("stalled") == "1"]
    assert stalled == ["fetching"] * int(cluster["stalled"])
    assert cluster["room:fetch"] == sum(int(member.split()[1]) for member in keys.get("workers", ()))
    for key in keys:
        if key.startswith("host:"):
            here = Counter(lease["state"] for lease in leases.values() if lease["host"] == key[5:])
            host = _numbers(keys[key])
            assert (host["sent"], host["fetching"]) == (here["sent"], here["fetching"])


def _numbers(fields):
    return Counter({name: float(text) for name, text in fields.items() if _is_number(text)})


def _is_number(text):
    return text.lstrip("-").replace(".", "", 1).isdecimal()
