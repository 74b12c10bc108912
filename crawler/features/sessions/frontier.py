"""Gives each claim a session that is logged in, and renews the sessions that the spider says have ended."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from crawler.errors import PageError, SessionEnded
from crawler.features.sessions.lifecycle import Lifecycle, Need
from crawler.features.sessions.login import NeedsBrowser
from crawler.features.sessions.state import SessionState
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.http.cookies import cookie_site
from crawler.model.download import Download
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.rendering import LocalStorage
from crawler.model.session import SESSION_REASONS, SessionInfo
from crawler.model.urls import host_of
from crawler.reasons import Reason

# A login may take this many times --timeout, since it makes several requests and waits for each one's turn.
LOGIN_TIMEOUTS = 10
# How long a host's requests wait before they look again whether another task has logged in.
_RECHECK_SECONDS = 0.2
# Under this key, a hop's extras hold the generation of the session that was redirected.
_REDIRECTED_IN = "redirected_in"

# Runs the spider's on_session, given whether it may render, and returns the session's headers and local
# storage. Raises PageError or NeedsBrowser.
LogIn = Callable[[SessionInfo, bool], tuple[dict[str, str], LocalStorage]]


class SessionFrontier(FrontierWrapper):
    """With `has_pool`, every request gets a session.

    Without it, only those that the spider pinned to a named session do. The rest use the run's cookie jar.
    """

    def __init__(self, inner: Frontier, lifecycle: Lifecycle, log_in: LogIn, *, has_pool: bool) -> None:
        super().__init__(inner)
        self._lifecycle = lifecycle
        self._store = lifecycle.store
        self._options = lifecycle.options
        self._log_in = log_in
        self._has_pool = has_pool

    def claim(self, task: PageTask) -> Claim | None:
        if not self._has_pool:
            claim = self.inner.claim(task)
            # These sessions have no login, so they are ready at once.
            name = claim and not claim.error and claim.queued.extras.get("session")
            if claim and name:
                self._start(task, name, claim.queued)
                return self._with_session(claim, name)
            return claim
        if not (queued := self.peek(task)):
            return None
        try:
            name = self._ready_session(task, queued)
        except PageError as error:
            # The spider's on_error runs next, and a crash there must count against the request.
            is_held = self._store.hold_lease(task, 2 * self._options.parse_timeout)
            return Claim(task, queued, time.time(), error) if is_held else None
        if name is None:
            self.requeue(task, _RECHECK_SECONDS)
            return None
        claim = self.inner.claim(task)
        return self._with_session(claim, name) if claim and not claim.error else claim

    def _ready_session(self, task: PageTask, queued: QueuedRequest) -> str | None:
        """A session for the request, or None if it must wait. Raises PageError if none can log in."""
        must_wait, problem = False, ""
        for name in self._choices(queued):
            view = self._store.read(name, request_id=_first_id(queued))
            if self._lifecycle.need(view) is Need.LOGIN:
                if not self._store.hold_lease(task, LOGIN_TIMEOUTS * self._options.timeout):
                    return None
                self._start(task, name, queued)
                view = self._store.read(name, request_id=_first_id(queued))
            match self._lifecycle.need(view):
                case Need.NOTHING:
                    return name
                case Need.GIVE_UP:
                    problem = SessionState.from_json(view.session).problem
                # A request that has ended a session waits for the new one, since another may end soon too.
                case _ if view.renewals or _bound_session(queued):
                    return None
                case _:
                    must_wait = True
        if must_wait:
            return None
        raise PageError(Reason.LOGIN_FAILED, problem)

    def _choices(self, queued: QueuedRequest) -> Iterator[str]:
        """The sessions that a request may use, best first. Requests are spread over the pool by their ids."""
        if bound := _bound_session(queued):
            yield bound
        elif count := self._options.sessions:
            first = _first_id(queued)
            yield from (f"pool-{(first + offset) % count + 1}" for offset in range(count))
        else:
            yield "default"

    def _start(self, task: PageTask, name: str, queued: QueuedRequest) -> None:
        """Log the session in, if it needs that and no other task has begun to."""
        view = self._store.read(name)
        if self._lifecycle.need(view) is not Need.LOGIN:
            return
        can_render = self._store.can_render(queued)
        if not can_render and SessionState.from_json(view.session).needs_browser:
            self._store.pass_to_browser(task)
        elif state := self._lifecycle.begin_login(name, view, task.token):
            try:
                kept = self._log_in(SessionInfo(name, state.generation, proxy=state.proxy), can_render)
            except NeedsBrowser:
                self._lifecycle.leave_login_to_browser(name, state.generation)
                self._store.pass_to_browser(task)
            except PageError as error:
                self._lifecycle.fail_login(name, state.generation, error)
            else:
                self._lifecycle.end_login(name, state.generation, *kept)

    def _with_session(self, claim: Claim, name: str) -> Claim | None:
        # The session is read again, because it may have ended while the claim waited for its host.
        queued = claim.queued
        view = self._store.read(name, cookie_site(host_of(queued.url)), _first_id(queued))
        if self._lifecycle.need(view) is not Need.NOTHING:
            self.requeue(claim.task)
            return None
        session = self._lifecycle.info(name, view)
        if _is_late(queued, session):
            # A newer session is ready, so the chain may begin again whatever the limits on renewals.
            session = replace(session, renewed_after=SESSION_REASONS)
        return replace(claim, jar=view.jar, session=session)

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        if session := claim.session:
            if download.cookies and not _is_late(claim.queued, session):
                self._store.keep_cookies(session.name, session.generation, download.cookies, claim.jar)
            download = replace(download, cookies=())
        return self.inner.end_fetch(claim, download)

    def retry(self, claim: Claim, outcome: Outcome) -> float | None:
        if not claim.session:
            return self.inner.retry(claim, outcome)
        self._record_outcome(claim, claim.session, outcome)
        if not isinstance(outcome.error, SessionEnded):
            return self.inner.retry(claim, _without_cookies(outcome))
        self.requeue(claim.task)
        return None

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        if claim.session:
            self._record_outcome(claim, claim.session, outcome)
            outcome = _without_cookies(outcome)
            if outcome.follow_ups and not outcome.error:
                generation = claim.queued.extras.get(_REDIRECTED_IN, claim.session.generation)
                outcome = _with_hop_extras(outcome, {_REDIRECTED_IN: generation})
            if self._options.sessions and "session" not in claim.queued.extras:
                outcome = _continued_in(claim.session.name, outcome)
        return self.inner.commit(claim, outcome)

    def _record_outcome(self, claim: Claim, session: SessionInfo, outcome: Outcome) -> None:
        """Renew the session if the outcome says that it has ended, or else note that it works."""
        if _is_late(claim.queued, session):
            # The login page's cookies would replace the new session's, so they have been held back till now.
            if isinstance(outcome.error, SessionEnded):
                return
            if cookies := outcome.download.cookies:
                self._store.keep_cookies(session.name, session.generation, cookies, claim.jar)
        record, reason = outcome.record, outcome.error.reason if outcome.error else None
        if reason in session.renewed_after or (reason == Reason.PROXY and len(self._options.proxy) > 1):
            self._lifecycle.renew(session, reason, _first_id(outcome.queued))
        elif isinstance(outcome.error, SessionEnded):
            self._lifecycle.forget_request(session, _first_id(outcome.queued))
        elif session.is_unproven and record.outcome == "done" and record.reason != Reason.REDIRECT:
            self._lifecycle.record_page(session)


def _is_late(queued: QueuedRequest, session: SessionInfo) -> bool:
    """Whether the session has been renewed since the redirect that led to this request."""
    return bool(queued.extras.get(_REDIRECTED_IN, session.generation) != session.generation)


def _first_id(queued: QueuedRequest) -> int:
    """The request's id, or that of the request whose redirects led to it."""
    return queued.chain_id or queued.id


def _bound_session(queued: QueuedRequest) -> str | None:
    """The session that the spider pinned the request to, or else the one that it must share with its page."""
    return queued.extras.get("session") or queued.extras.get("parent_session")


def _with_hop_extras(outcome: Outcome, extras: dict[str, object]) -> Outcome:
    follow_ups = [
        replace(queued, extras=queued.extras | extras) if queued.chain_id else queued
        for queued in outcome.follow_ups
    ]
    return replace(outcome, follow_ups=follow_ups)


def _continued_in(name: str, outcome: Outcome) -> Outcome:
    """Keep redirects and posted forms in their page's session, whose cookies and tokens they depend on."""
    outcome = _with_hop_extras(outcome, {"parent_session": name})
    requests = [
        request if request.method == "GET" else request.continued_in(name)
        for request in outcome.output.requests
    ]
    return replace(outcome, output=replace(outcome.output, requests=requests))


def _without_cookies(outcome: Outcome) -> Outcome:
    """The session has kept them, so they stay out of the run's own jar."""
    return replace(outcome, download=replace(outcome.download, cookies=()))
