"""Noticing that the site has ended a login that the user gave. The crawl stops, unless --login can renew it.

Any one response may ask for a login for a reason of its own, as a page for administrators does. So such a
response only raises the question. The answer comes from fetching again a page that the login opened before.
"""

import json
from dataclasses import dataclass

from cachetools import LRUCache

from crawler.engine.additions import Additions
from crawler.engine.interpret import outcome_of
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.logins import has_given_login
from crawler.engine.page_hooks import PageHooks, PageWork
from crawler.engine.redirects import REDIRECT_STATUSES, next_hop
from crawler.errors import PageError
from crawler.features.sessions.lifecycle import Lifecycle
from crawler.features.sessions.login_signs import OFFERS_LOGIN, offers_logout, signs_in
from crawler.features.sessions.refetching import Refetcher
from crawler.frontier.protocol import Claim, Outcome
from crawler.frontier.redis import runs
from crawler.frontier.redis.layout import Key
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import origin_of
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.recognising.login_pages import is_login_page, names_login
from crawler.reasons import Reason

_WITHOUT_ACTIONS = {"scroll": False, "click": "", "screenshot": False}


@dataclass(frozen=True, slots=True)
class _KnownPage:
    """A page that the login has opened, and what it showed then."""

    queued: QueuedRequest
    offered_logout: bool
    # The signs that it had even so, as when every page holds a hidden login form.
    signs: frozenset[str]

    def new_signs(self, signs: frozenset[str]) -> frozenset[str]:
        return signs - self.signs - (set() if self.offered_logout else {OFFERS_LOGIN})

    def encode(self) -> str:
        return json.dumps([self.queued.encode(), self.offered_logout, sorted(self.signs)])

    @classmethod
    def decode(cls, text: bytes) -> "_KnownPage":
        entry, offered_logout, signs = json.loads(text)
        return cls(QueuedRequest.decode(entry), offered_logout, frozenset(signs))


@dataclass
class _KnownPages:
    """One origin's. All workers share the first. That may be a public page, so each also keeps its latest."""

    first: _KnownPage | None = None
    latest: _KnownPage | None = None


class GivenLoginHooks(PageHooks):
    def __init__(self, crawl: LoadedCrawl, sessions: Lifecycle | None) -> None:
        """`sessions` are given if they can log in again."""
        self._crawl, self._sessions = crawl, sessions
        self._known: LRUCache[str, _KnownPages] = LRUCache(10_000)

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions | None:
        claim, response, options = work.claim, outcome.download.response, self._crawl.options
        if not (response and has_given_login(claim, options)):
            return None
        # Only a seed's origin is sure to have been given the login.
        if claim.access.credentials is not None:
            page, known = outcome.page or Page(response, options), self._known_pages(claim.queued.url)
            signs = signs_in(response, page)
            pages = {
                one.queued.url: one for one in (known.latest, known.first) if one and one.new_signs(signs)
            }
            if pages:
                work.release_connection(self._crawl, outcome.download)
            for url, known_page in pages.items():
                if change := self._change_in(known_page, work):
                    if self._log_in_again(claim):
                        return Additions(puts_back=True)
                    return self._stop_run(f"{url} opened before, and now {change}")
            # The known pages open again if another task has logged in meanwhile.
            if pages and claim.session and self._sessions and self._sessions.has_ended(claim.session):
                return Additions(puts_back=True)
            if outcome.page and response.status == 200 and _can_be_repeated(claim.queued):
                self._remember(known, claim.queued, page, signs)
        if _was_never_logged_in(outcome, options):
            detail = "the seed led to a login page, so the site did not accept the login; give a new one"
            return Additions(
                ending=outcome_of(claim, outcome.download, "failed", Reason.SESSION_EXPIRED, detail)
            )
        return None

    def _known_pages(self, url: str) -> _KnownPages:
        redis, run_id, origin = self._crawl.redis, self._crawl.run.id, origin_of(url)
        known = self._known.setdefault(origin, _KnownPages())
        if not known.first and (
            stored := redis.command(
                "HGET", redis.key(Key.OF_FEATURE, run=run_id, name="logged-in-pages"), origin
            )
        ):
            known.first = _KnownPage.decode(stored)
        return known

    def _remember(self, known: _KnownPages, queued: QueuedRequest, page: Page, signs: frozenset[str]) -> None:
        """A page that offers to log out is the best evidence, even on a site that anyone may read."""
        is_best = not (known.first and known.first.offered_logout) and offers_logout(page)
        if signs - {OFFERS_LOGIN} and not is_best:
            return
        again = QueuedRequest(queued.url, queued.extras | _WITHOUT_ACTIONS, queued.queue)
        known.latest = _KnownPage(again, is_best, signs)
        if is_best or not known.first:
            known.first = known.latest
            self._crawl.redis.script(
                "note_logged_in_page",
                run=self._crawl.run.id,
                origin=origin_of(queued.url),
                page=known.first.encode(),
                replaces=is_best,
            )

    def _change_in(self, known: _KnownPage, work: PageWork) -> str | None:
        """How the page now turns the crawl away. None if it does not, or if that cannot be told."""
        queued, options = known.queued, self._crawl.options
        refetcher = Refetcher(self._crawl, work.claim, work.downloader)
        try:
            # Redirects are followed, since a site may renew its session on a detour.
            while (response := refetcher.fetch(queued)).status in REDIRECT_STATUSES:
                queued = next_hop(queued, response, options, set_cookie=True)
            signs = known.new_signs(signs_in(response, Page(response, options)))
        except PageError:
            # Many sites forbid their login page in robots.txt.
            signs = frozenset()
        if queued.url != known.queued.url and (signs or names_login(queued.url)):
            return f"leads to {queued.url.partition('?')[0]}"
        return min(signs, default=None)

    def _log_in_again(self, claim: Claim) -> bool:
        """Return False if the crawl cannot, or has done so too often without getting a page."""
        if not (self._sessions and (session := claim.session)):
            return False
        request_id = claim.queued.chain_id or claim.queued.id
        if Reason.SESSION_EXPIRED not in session.renewed_after:
            self._sessions.forget_request(session, request_id)
            return False
        self._sessions.renew(session, Reason.SESSION_EXPIRED, request_id)
        return True

    def _stop_run(self, evidence: str) -> Additions:
        """The page goes back to its queue, so a crawl that resumes with a new login loses nothing."""
        reason = f"the site has ended the crawl's login: {evidence}; resume the crawl with a new login"
        list(runs.stop(self._crawl.redis, self._crawl.run, reason))
        return Additions(puts_back=True)


def _can_be_repeated(queued: QueuedRequest) -> bool:
    """Whether it only reads a page, and needs none of the spider's own code for that."""
    return queued.request.method == "GET" and not queued.request.act


def _was_never_logged_in(outcome: Outcome, options: Options) -> bool:
    """Whether a seed has ended on a login page in spite of its cookies, and the spider does not log in."""
    queued, page = outcome.queued, outcome.page
    has_cookies = options.cookies or options.login or "cookie" in map(str.lower, options.headers)
    if not (page and has_cookies and queued.role == "seed"):
        return False
    is_asked_for = names_login(queued.chain[0] if queued.chain else queued.url)
    logs_in = any(request.method != "GET" or request.act for request in outcome.output.requests)
    return not (is_asked_for or logs_in) and is_login_page(page)
