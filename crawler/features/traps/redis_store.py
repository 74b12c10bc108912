"""What a run has learnt about its traps, in Redis, where all workers share it.

The key "traps" is a hash from each trap's pattern to one of its URLs.

"seen-content" and "seen-content:older" are sets. They hold hashes of pieces of content and of the facts that
visit.py names, and the ids of the requests that pages with new content have linked to.

"repetitions" is a hash with these fields:

    site SITE, branches SITE   the empty pages behind doubtful links, and those of them that were in no chain
    copies SITE                the empty pages in a row that differed from another only in their session id
    noise SITE                 its `Noise`, as JSON
    second fetch SCOPE         for a site or a pattern: "PAGES LINKS INTERVAL"; see take_second_fetch.lua
    pattern PATTERN            the empty pages since the last new one, or below zero what `retry` still allows
    crossed PATTERN            the most empty pages that came before a new one behind a doubtful link
    leader PATTERN NAMES       the one series that goes on for all that step by these parts of the URL
    waiting PATTERN            skipped requests of its other series, encoded, one to a line
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from crawler.features.traps import rules
from crawler.features.traps.noise import Noise
from crawler.features.traps.urls import UrlParts
from crawler.features.traps.visit import Visit
from crawler.frontier.candidates import Candidate
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.leases import released_tasks
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.request import hash64, url_fingerprint

# Redis does nothing else while a script runs, so a page's further pieces are hashed together.
_MAX_PIECES = 10_000


@dataclass(frozen=True, slots=True)
class Novelty:
    # The page's pieces that no page had before.
    new_texts: set[str]
    # An earlier try at this page found new pieces, and then its worker died.
    was_new: bool
    # How many pages have had just these pieces, counting this one.
    sightings: int


@dataclass(frozen=True, slots=True)
class Tally:
    """What one page changes in the counts."""

    is_new: bool = False
    # A page with a rare combination of known pieces is neither new nor empty.
    is_empty: bool = False
    is_counted: bool = False
    credit: int = 0
    # The patterns whose doubtful links have led to this new page.
    paid_off: Sequence[str] = ()
    facts: Sequence[str] = ()
    # The links of a new page.
    links: Sequence[str] = ()
    # Its series has found new content or has no next page, so another may take the lead.
    ends_gap: bool = False
    # False for an error, a redirect or a file, which leaves the page to be fetched under another session id.
    is_page: bool = True


@dataclass(frozen=True, slots=True)
class Counted:
    empty_in_pattern: int
    site_has_empty_pages: bool
    # Those of the page's links that were skipped as a trap, and other skipped requests to look at again.
    skipped_links: list[str] = field(default_factory=list)
    waiting: list[QueuedRequest] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class TrapStore:
    redis: RedisConnection
    run_id: str

    def _key(self, name: str) -> str:
        return self.redis.key(Key.OF_FEATURE, run=self.run_id, name=name)

    def noise(self, site: str) -> Noise:
        stored = self.redis.field(self._key("repetitions"), f"noise {site}")
        return Noise.from_json(stored) if stored else Noise()

    def keep_noise(self, site: str, noise: Noise) -> None:
        self.redis.script("set_trap_fields", run=self.run_id, fields={f"noise {site}": noise.to_json()})

    def take_second_fetch(self, url: UrlParts, trusted_links: int) -> bool:
        """Count a page's links, and return whether it is the turn of this page to be fetched again."""
        reply = self.redis.script(
            "take_second_fetch",
            run=self.run_id,
            scopes=[url.site, url.pattern],
            links=trusted_links,
            first_interval=rules.FIRST_INTERVAL,
            longest_interval=rules.LONGEST_INTERVAL,
        )
        return bool(reply["is_due"])

    def hasten_second_fetch(self, url: UrlParts) -> None:
        schedule = f"0 0 {rules.INTERVAL_AFTER_NOISE}"
        fields = {f"second fetch {scope}": schedule for scope in (url.site, url.pattern)}
        self.redis.script("set_trap_fields", run=self.run_id, fields=fields)

    def history(self, visit: Visit) -> rules.History:
        site, pattern = visit.url.site, visit.url.pattern
        fields = [
            f"site {site}",
            f"branches {site}",
            f"pattern {pattern}",
            f"crossed {pattern}",
            f"copies {site}",
        ]
        facts = [visit.session_page or "", visit.series or "", *visit.dates_nearby()]
        members = [str(url_fingerprint(visit.queued.url)), *map(_hash_of_fact, facts)]
        seen = self._key("seen-content")
        values, newer, older = self.redis.commands(
            ("HMGET", self._key("repetitions"), _leader_field(visit), *fields),
            ("SMISMEMBER", seen, *members),
            ("SMISMEMBER", f"{seen}:older", *members),
        )
        leader = values[0]
        on_site, branches, in_pattern, crossed, copies = (int(value or 0) for value in values[1:])
        is_linked, is_copy, has_paid_off, *nearby = (bool(a or b) for a, b in zip(newer, older, strict=True))
        return rules.History(
            empty_on_site=on_site,
            empty_branches_on_site=branches,
            empty_in_pattern=in_pattern,
            longest_crossed_gap=crossed,
            is_linked_from_new_page=is_linked,
            is_near_new_content=any(nearby),
            series_may_go_on=has_paid_off or leader in (None, _hash(visit.series or "").encode()),
            is_session_copy=is_copy,
            empty_session_copies=copies,
        )

    def note_content(self, url: str, forms: Iterable[tuple[str, str]]) -> Novelty:
        """Each piece is given without what repeats the URL, and as it was written."""
        ordered = sorted(forms)
        texts, written = [text for text, _ in ordered], [as_written for _, as_written in ordered]
        for pieces in (texts, written):
            pieces[_MAX_PIECES:] = ["\n".join(pieces[_MAX_PIECES:])] if len(pieces) > _MAX_PIECES else []
        hashes = list(map(_hash, texts))
        reply = self.redis.script(
            "note_content",
            run=self.run_id,
            page=_hash(f"page {url}"),
            texts=hashes,
            written=[
                hashed if one == text else _hash(one)
                for one, text, hashed in zip(written, texts, hashes, strict=True)
            ],
            combination=_hash("".join(sorted(set(hashes)))),
            max_sightings=rules.UNCOUNTED_REPEATS,
        )
        return Novelty({texts[position] for position in reply["new"]}, reply["was_new"], reply["sightings"])

    def count(self, visit: Visit, tally: Tally) -> Counted:
        reply = self.redis.script(
            "count_page",
            run=self.run_id,
            site=visit.url.site,
            pattern=visit.url.pattern,
            is_new=tally.is_new,
            is_empty=tally.is_empty,
            is_counted=tally.is_counted,
            is_branch=not visit.series,
            credit=tally.credit,
            paid_off=tally.paid_off,
            facts=list(map(_hash, tally.facts)),
            links=[str(url_fingerprint(url)) for url in tally.links],
            session_page=_hash(visit.session_page) if visit.session_page and tally.is_page else None,
            series=visit.series and _hash(visit.series),
            leader=_leader_field(visit),
            ends_gap=tally.ends_gap,
            site_allowance=rules.SITE_ALLOWANCE,
        )
        return Counted(
            reply["empty_in_pattern"],
            reply.get("site_has_empty_pages", False),
            [tally.links[position] for position in reply["skipped_links"]],
            list(map(QueuedRequest.decode, reply["waiting"].splitlines())),
        )

    def note_trap(self, pattern: str, example: str, waiting: QueuedRequest | None = None) -> bool:
        """Return whether this is the first that the run hears of it."""
        entry = waiting and replace(waiting, parent_task=None).encode()
        reply = self.redis.script(
            "note_trap", run=self.run_id, pattern=pattern, example=example, waiting=entry
        )
        return bool(reply["is_new"])

    def queue_again(self, requests: Sequence[QueuedRequest]) -> list[PageTask]:
        """Queue those of the requests that were skipped as a trap, and return the tasks to send."""
        released = []
        for start in range(0, len(requests), BATCH):
            candidates = [Candidate.of(queued, "link") for queued in requests[start : start + BATCH]]
            reply = self.redis.script(
                "requeue_failed", run=self.run_id, candidates=candidates, by_worker=True
            )
            released += released_tasks(reply)
        return released

    def allow_more(self, site: str, pattern: str) -> None:
        names = [f"copies {site}", f"pattern {pattern}"]
        fields = dict.fromkeys(names, str(-rules.RETRY_ALLOWANCE))
        self.redis.script("set_trap_fields", run=self.run_id, fields=fields)

    def traps(self) -> dict[str, str]:
        """An example for each pattern that was taken for a trap."""
        stored = self.redis.command("HGETALL", self._key("traps"))
        return {pattern.decode(): url.decode() for pattern, url in sorted(stored.items())}


def _leader_field(visit: Visit) -> str:
    return f"leader {visit.url.pattern} {_hash(' '.join(sorted(visit.stepping_names)))}"


# Each doubtful link to a calendar asks about the same few hundred dates.
@lru_cache(maxsize=4096)
def _hash_of_fact(fact: str) -> str:
    return _hash(fact)


def _hash(text: str) -> str:
    return f"{hash64(text.encode(errors='replace')) & 0xFFFF_FFFF_FFFF_FF:x}"
