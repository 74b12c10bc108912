"""A frontier in one process's memory, for `parse`, `shell`, `reparse` and a spider's tests.

It accepts requests by the same rules as redis/lua/lib/admission.lua. It has no clocks, so it never waits.
"""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from crawler.frontier.candidates import FILE_PRIORITY, Candidate, SeedBatch
from crawler.frontier.discovery import Discovery, NofollowEnding, scope_names
from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules, identity_rules
from crawler.frontier.protocol import Access, Claim, Outcome, Receipt
from crawler.frontier.redirect_chains import ChainRules
from crawler.http.cookie_jar import update_jar
from crawler.model.cookie import Cookie
from crawler.model.download import Download
from crawler.model.health import MAX_DIFFERING_DUPLICATES
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Commit
from crawler.model.request import Request
from crawler.model.urls import host_of, origin_of
from crawler.options import Options
from crawler.reasons import Reason


class _HeldBack(NamedTuple):
    entry: str
    reason: str | None
    items: int


class MemoryFrontier:
    def __init__(
        self,
        seeds: Iterable[Request],
        options: Options,
        cookies: Sequence[Cookie] = (),
        identity: IdentityRules | None = None,
    ) -> None:
        identity = identity or identity_rules(LATEST_IDENTITY, options)
        self._options = options
        self._discovery = Discovery(options, identity)
        self._chains = ChainRules(options, identity, self._discovery, self.in_scope)
        self._seeds = SeedBatch()
        for seed in seeds:
            self._seeds.add(seed, options, identity)
        self.scope = self._seeds.sites
        self._jar = {cookie.key: cookie for cookie in cookies}
        self._seen: set[int] = set()
        # The variants that were offered for each fingerprint, unless "" is the only one.
        self._variants: dict[str, set[str]] = {}
        # See `Key.CHAIN_ENDS`.
        self._chain_ends: dict[str, int | None] = {}
        # See `Key.NOFOLLOW`. A page that was held back has its entry, and what was counted for it.
        self._nofollow: dict[str, _HeldBack | None] = {}
        self._may_have_logged_in = False
        self._accepted_by_host: Counter[str] = Counter()
        self._accepted_by_domain: Counter[str] = Counter()
        # A heap of encoded requests, each after its level, its priority and its place in the queue.
        self._queue: list[tuple[int, int, int, str]] = []
        self._files: deque[str] = deque()
        self._leased: dict[str, QueuedRequest] = {}
        self._leased_level = 0
        self._numbers = count(1)
        # The commits that the caller has yet to take.
        self.outbox: deque[Commit] = deque()
        # These two count what the Redis frontier counts in a run's hash and in its stats, by the same names.
        self.counts: Counter[str] = Counter()
        self.stats: Counter[str] = Counter()
        if refused := self._admit(self._seeds.candidates):
            refusals = _refusals(self._seeds.candidates, refused)
            self.outbox.append(Commit(next(self._numbers), refusals=refusals))

    def next_task(self) -> PageTask | None:
        """Lease the next request. None if the queue is empty, or must wait for leased requests to end."""
        if self._files:
            return self._lease(self._files.popleft())
        budget = self._options.max_pages
        if not self._queue or (budget and self.counts["pages"] + len(self._leased) >= budget):
            return None
        # A shallower page that is still leased may hold a shorter path to what a deeper page would find.
        if self._leased and self._queue[0][0] > self._leased_level:
            return None
        self._leased_level, _, _, entry = heappop(self._queue)
        return self._lease(entry)

    def _lease(self, entry: str) -> PageTask:
        token = str(next(self._numbers))
        self._leased[token] = queued = QueuedRequest.decode(entry)
        return PageTask(token, "", 0, queued.url, queued.attempts, queue=queued.queue)

    def tasks(self) -> Iterator[PageTask]:
        """Every task in turn. Each must have ended before the next is taken."""
        return iter(self.next_task, None)

    def peek(self, task: PageTask) -> QueuedRequest | None:
        return self._leased.get(task.token)

    def access(self, url: str) -> Access:
        return Access(host_of(url) in self._seeds.private_hosts, self._seeds.origins.get(origin_of(url)))

    def claim(self, task: PageTask) -> Claim | None:
        if not (queued := self.peek(task)):
            return None
        access, jar = self.access(task.url), list(self._jar.values())
        return Claim(
            task,
            queued,
            time.time(),
            access=access,
            jar=jar,
            refusal=self._chains.refusal(queued),
            is_on_strangers_site=bool(self._discovery.site_unless_allowed(task.url))
            and not self.in_scope(scope_names(task.url)),
            may_have_logged_in=self._may_have_logged_in,
            scope_size=len(self.scope),
        )

    def in_scope(self, names: list[str]) -> bool:
        return not self.scope.isdisjoint(names)

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        update_jar(self._jar, download.cookies, time.time())
        return self._chains.settle_page(
            claim, download, lambda page: self._take_page(page, claim.queued.chain_id)
        )

    def _take_page(self, fingerprint: str, chain_id: int | None) -> bool:
        self._note_ordinary_link(fingerprint)
        if not self._has_page(fingerprint):
            self._seen.add(int(fingerprint))
            self._chain_ends[fingerprint] = chain_id
        return self._chain_ends.get(fingerprint) == chain_id

    def _has_page(self, fingerprint: str) -> bool:
        """Whether some request has given this page, or still may."""
        return bool(self._chain_ends.get(fingerprint, int(fingerprint) in self._seen))

    def retry(self, claim: Claim, outcome: Outcome) -> None:
        if queued := self._leased.pop(claim.task.token, None):
            self._enqueue(Candidate.of(replace(queued, attempts=queued.attempts + 1), "link"), at_front=True)

    def requeue(self, task: PageTask, recheck_in: float | None = None) -> None:
        if queued := self._leased.pop(task.token, None):
            self._enqueue(Candidate.of(queued, "link"), at_front=True)

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        if not self._leased.pop(claim.task.token, None):
            return Receipt(committed=False)
        self._count(outcome)
        self._may_have_logged_in |= outcome.may_log_in
        if outcome.joins_scope:
            self.scope.add(outcome.joins_scope)
        for page in self._chains.left_pages(outcome):
            if self._chain_ends.get(page) == claim.queued.chain_id:
                self._chain_ends[page] = None
        discovered = self._discovery.discover(claim, outcome)
        refused = self._admit(discovered.candidates)
        self._discovery.remember(discovered, refused, claim.scope_size)
        if ending := self._discovery.nofollow_ending(outcome):
            self._end_nofollow(ending, outcome)
        refusals = discovered.refusals + _refusals(discovered.candidates, refused)
        self.outbox.append(outcome.to_commit(refusals, sequence=next(self._numbers)))
        return Receipt(committed=True)

    def record(self, outcome: Outcome) -> Commit:
        """End a request that was never queued here, because its spider has scheduled it by itself."""
        self.counts["discovered"] += 1
        self._count(outcome)
        return outcome.to_commit(list(outcome.output.refused), sequence=next(self._numbers))

    def _end_nofollow(self, ending: NofollowEnding, outcome: Outcome) -> None:
        page = _HeldBack(ending.entry, outcome.record.reason, len(outcome.output.items))
        if not ending.entry:
            self._nofollow.pop(ending.fingerprint, None)
        elif ending.fingerprint in self._nofollow:
            self._nofollow[ending.fingerprint] = page
        else:
            self._fetch_again(page)

    def _note_ordinary_link(self, fingerprint: str) -> None:
        if page := self._nofollow.pop(fingerprint, None):
            self._fetch_again(page)

    def _fetch_again(self, page: _HeldBack) -> None:
        self.counts.subtract({"done": 1, "pages": 1, "items": page.items})
        self.stats[f"done:{page.reason}"] -= 1
        self._enqueue(Candidate.of(QueuedRequest.decode(page.entry), "link"), at_front=False)

    def _count(self, outcome: Outcome) -> None:
        record = outcome.record
        self.counts[record.outcome] += 1
        self.counts["items"] += len(outcome.output.items)
        self.counts["pages"] += outcome.spends_page_budget
        self._accepted_by_host[host_of(record.url)] -= outcome.refunds_host_budget
        if record.reason:
            self.stats[f"{record.outcome}:{record.reason}"] += 1
        if record.status:
            self.stats[f"status:{record.status}"] += 1

    def _admit(self, candidates: Sequence[Candidate]) -> dict[int, str]:
        """Queue the new candidates. Returns the reasons of those that were refused, by position."""
        refused: dict[int, str] = {}
        for position, candidate in enumerate(candidates):
            if not candidate.is_nofollow:
                self._note_ordinary_link(candidate.unless_page or candidate.fingerprint)
            if self._is_needless(candidate):
                continue
            if int(candidate.fingerprint) in self._seen:
                self._count_if_differing(candidate)
                continue
            if reason := self._refusal(candidate):
                refused[position] = reason
                continue
            self._seen.add(int(candidate.fingerprint))
            if candidate.variant:
                self._variants[candidate.fingerprint] = {candidate.variant}
            if candidate.is_nofollow:
                self._nofollow[candidate.fingerprint] = None
            self.counts["discovered"] += 1
            self._accepted_by_host[candidate.host] += (
                candidate.found_as != "sitemap" and candidate.priority != FILE_PRIORITY
            )
            self._accepted_by_domain[candidate.domain] += 1
            self._enqueue(candidate, at_front=candidate.found_as == "redirect")
        return refused

    def _count_if_differing(self, duplicate: Candidate) -> None:
        variants = self._variants.get(duplicate.fingerprint, {""})
        if (
            duplicate.variant not in variants
            and duplicate.found_as in ("link", "seed")
            and self.counts["differing_duplicates"] < MAX_DIFFERING_DUPLICATES
            and not (self._refusal(duplicate) or self._chain_ends.get(duplicate.fingerprint))
        ):
            self._variants[duplicate.fingerprint] = variants
            variants.add(duplicate.variant)
            self.counts["differing_duplicates"] += 1

    def _is_needless(self, candidate: Candidate) -> bool:
        if candidate.only_if_seen and int(candidate.only_if_seen) not in self._seen:
            return True
        return bool(candidate.unless_page) and self._has_page(candidate.unless_page)

    def _refusal(self, candidate: Candidate) -> Reason | None:
        options = self._options
        is_on_another_site = candidate.site and candidate.site not in self.scope
        if is_on_another_site and not self.in_scope(scope_names(QueuedRequest.decode(candidate.entry).url)):
            return Reason.OUT_OF_SCOPE
        if candidate.found_as == "sitemap":
            return None
        if options.max_depth is not None and self._level(candidate) > options.max_depth:
            return Reason.TOO_DEEP
        host_budget = candidate.priority != FILE_PRIORITY and options.max_pages_per_host
        if host_budget and self._accepted_by_host[candidate.host] >= host_budget:
            return Reason.HOST_FULL
        is_domain_full = self._accepted_by_domain[candidate.domain] >= (options.domain_budget or 0)
        if candidate.found_as == "link" and candidate.domain and is_domain_full:
            return Reason.DOMAIN_FULL
        unfinished = len(self._queue) + len(self._files) + len(self._leased)
        is_full = options.max_queued and unfinished >= options.max_queued
        return Reason.QUEUE_FULL if is_full and candidate.found_as == "link" else None

    def _level(self, candidate: Candidate) -> int:
        """Under a depth limit, the crawl goes breadth first. Without one, all requests are on one level."""
        return 0 if self._options.max_depth is None else QueuedRequest.decode(candidate.entry).depth

    def _enqueue(self, candidate: Candidate, *, at_front: bool) -> None:
        if candidate.priority == FILE_PRIORITY:
            self._files.insert(0 if at_front else len(self._files), candidate.entry)
            return
        place = next(self._numbers) * (-1 if at_front else 1)
        heappush(self._queue, (self._level(candidate), -candidate.priority, place, candidate.entry))


def _refusals(candidates: Sequence[Candidate], refused: dict[int, str]) -> list[tuple[str, str]]:
    return [(QueuedRequest.decode(candidates[at].entry).url, reason) for at, reason in refused.items()]
