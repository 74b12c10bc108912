"""The life of a session: who may log it in, when it is renewed, and when that is given up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from crawler.errors import PageError
from crawler.features.sessions.proxy_rotation import ProxyRotation
from crawler.features.sessions.state import ProxyState, SessionState
from crawler.features.sessions.store import SessionStore, SessionView
from crawler.http.proxies import proxy_names
from crawler.model.rendering import LocalStorage
from crawler.model.session import SessionInfo
from crawler.options import Options
from crawler.reasons import Reason, http_reason

# The most renewals that one request may cause, and the most that a session may have in a row without serving
# a page. For a blocked session, each proxy adds one to the limit.
MAX_RENEWALS = 3
# After this long, a session that was given up for a temporary cause gets another chance.
SECOND_CHANCE_SECONDS = 60
MAX_LOGIN_CRASHES = 3

# A login that fails for one of these reasons may work through another proxy.
_PROXY_MAY_BE_AT_FAULT = (Reason.PROXY, Reason.BLOCKED, http_reason(403), http_reason(429))


class Need(Enum):
    """What must happen before a request can use a session."""

    NOTHING = auto()
    LOGIN = auto()
    WAIT = auto()
    # The session cannot log in, so its requests fail.
    GIVE_UP = auto()


@dataclass(frozen=True)
class Lifecycle:
    store: SessionStore
    options: Options
    has_login: bool

    @property
    def _proxies(self) -> ProxyRotation:
        return ProxyRotation(self.store, proxy_names(self.options.proxy))

    def need(self, view: SessionView) -> Need:
        state = SessionState.from_json(view.session)
        if state.phase == "ready":
            return Need.LOGIN if self._must_change_proxy(state, view) else Need.NOTHING
        if state.phase == "logging_in":
            return Need.WAIT if view.login_is_alive else Need.LOGIN
        is_due = state.next_login_at is not None and state.next_login_at <= view.now
        if state.phase == "failed":
            return Need.LOGIN if is_due or state.failed_at_restarts != view.restarts else Need.GIVE_UP
        return Need.LOGIN if is_due else Need.WAIT

    def _must_change_proxy(self, state: SessionState, view: SessionView) -> bool:
        """Its proxy is no longer one of the crawl's, or is resting while another is not."""
        if state.proxy not in (proxy_names(self.options.proxy) or (None,)):
            return True
        is_resting = ProxyState.from_json(view.proxy).rests_until > view.now
        return is_resting and self._proxies.any_is_available(view.now)

    def info(self, name: str, view: SessionView) -> SessionInfo:
        """What a request takes from a session that is ready."""
        state, request_renewals = SessionState.from_json(view.session), int(view.renewals or 0)
        session_renewals = {} if view.now - state.renewed_at > SECOND_CHANCE_SECONDS else state.renewals
        limits = {
            Reason.SESSION_EXPIRED: MAX_RENEWALS,
            Reason.BLOCKED: MAX_RENEWALS + len(self.options.proxy),
        }
        renewed_after = frozenset(
            reason
            for reason, limit in limits.items()
            if max(request_renewals, session_renewals.get(reason, 0)) < limit
        )
        is_unproven = bool(state.renewals or ProxyState.from_json(view.proxy).blocks)
        return SessionInfo(
            name,
            state.generation,
            state.headers,
            state.proxy,
            renewed_after,
            is_unproven,
            state.local_storage,
        )

    def begin_login(self, name: str, view: SessionView, token: str) -> SessionState | None:
        """Take the job of logging in for the lease with this token. None if there is no job to take."""
        state = SessionState.from_json(view.session)
        if state.phase == "failed":
            state = replace(state, failures=0)
        elif state.phase == "logging_in":
            state = replace(state, failures=state.failures + 1)
            if state.failures >= MAX_LOGIN_CRASHES:
                problem = f"on_session hung or killed its worker {MAX_LOGIN_CRASHES} times"
                failed = _given_up(replace(state, problem=problem), view, is_temporary=False)
                self.store.swap("sessions", name, view.session, failed.to_json())
                return None
        starts_afresh = state.is_retired or not state.generation or self._must_change_proxy(state, view)
        state = replace(
            state,
            phase="logging_in",
            generation=state.generation + 1,
            is_retired=starts_afresh,
            login_token=token,
        )
        # Without a login, only new cookies can help a session that has expired.
        clears_cookies = starts_afresh or not self.has_login
        swapped = self.store.swap(
            "sessions", name, view.session, state.to_json(), clears_cookies=clears_cookies
        )
        if not (swapped and starts_afresh):
            return state if swapped else None
        # Only the task that has won the job takes a proxy, or the others would skew the proxies' counts.
        proxy = self._proxies.take(token, view.now, other_than=state.proxy)
        return self._update(
            name, state.generation, lambda own, _: replace(own, proxy=proxy, is_retired=False)
        )

    def end_login(
        self, name: str, generation: int, headers: dict[str, str], local_storage: LocalStorage
    ) -> None:
        def ready(state: SessionState, _: SessionView) -> SessionState:
            state = replace(state, headers=headers, local_storage=local_storage)
            return replace(state, phase="ready", logins=state.logins + 1, failures=0, problem="")

        self._update(name, generation, ready)

    def leave_login_to_browser(self, name: str, generation: int) -> None:
        """Give the job of logging in back, since this worker has no browser. That is no failure."""
        self._update(name, generation, lambda state, _: replace(state, phase="new", needs_browser=True))

    def fail_login(self, name: str, generation: int, error: PageError) -> None:
        """Plan another try if the cause is temporary. Repeating a wrong password might lock the account."""
        blames_proxy = bool(self.options.proxy) and error.reason in _PROXY_MAY_BE_AT_FAULT
        tries = 1 + (self.options.retries if error.retryable else 0)
        tries += len(self.options.proxy) - 1 if blames_proxy else 0
        problem = error.detail if error.reason in (Reason.PARSER_ERROR, Reason.LOGIN_FAILED) else str(error)

        def failed(state: SessionState, view: SessionView) -> SessionState:
            # A timeout may be the proxy's fault too, so every try starts afresh.
            state = replace(state, failures=state.failures + 1, problem=problem, is_retired=True)
            if state.failures >= tries:
                return _given_up(state, view, is_temporary=error.retryable or blames_proxy)
            other_proxies = len(self.options.proxy) - 1 if blames_proxy else 0
            earlier_backoffs = state.failures - 1 - other_proxies
            backoff = self.options.backoff(earlier_backoffs) if earlier_backoffs >= 0 else 0
            return replace(state, phase="new", next_login_at=view.now + backoff)

        if (changed := self._update(name, generation, failed)) and blames_proxy:
            self._proxies.record_block(changed.proxy, self.store.read(name).now)

    def renew(self, session: SessionInfo, reason: str, request_id: int) -> None:
        """End a session that has expired, been blocked or lost its proxy. A repeated report is ignored."""

        def ended(state: SessionState, view: SessionView) -> SessionState:
            return replace(
                state,
                phase="new",
                generation=state.generation + 1,
                is_retired=reason != Reason.SESSION_EXPIRED,
                renewals=state.renewals | {reason: state.renewals.get(reason, 0) + 1},
                renewed_at=view.now,
                renewed_for=str(request_id),
                next_login_at=0,
            )

        if not self._update(session.name, session.generation, ended):
            return
        view = self.store.read(session.name, request_id=request_id)
        if reason != Reason.PROXY:
            count = str(int(view.renewals or 0) + 1)
            self.store.swap("renewals", str(request_id), view.renewals, count)
        if reason != Reason.SESSION_EXPIRED:
            self._proxies.record_block(session.proxy, view.now)

    def has_ended(self, session: SessionInfo) -> bool:
        return SessionState.from_json(self.store.read(session.name).session).generation != session.generation

    def record_page(self, session: SessionInfo) -> None:
        """Note that a session works, even if it has been renewed since it served this page."""
        self._update(session.name, None, lambda state, _: replace(state, renewals={}))
        self._proxies.record_success(session.proxy)

    def forget_request(self, session: SessionInfo, request_id: int) -> None:
        """Let a failed request have new sessions again, should the user retry it."""
        count = self.store.read(session.name, request_id=request_id).renewals
        self.store.swap("renewals", str(request_id), count, "")

    def _update(
        self, name: str, generation: int | None, change: Callable[[SessionState, SessionView], SessionState]
    ) -> SessionState | None:
        """Change a session, unless it has moved on from the given generation. Returns the new state."""
        while True:
            view = self.store.read(name)
            state = SessionState.from_json(view.session)
            if generation not in (None, state.generation):
                return None
            state = change(state, view)
            if self.store.swap("sessions", name, view.session, state.to_json()):
                return state


def _given_up(state: SessionState, view: SessionView, *, is_temporary: bool) -> SessionState:
    next_login_at = view.now + SECOND_CHANCE_SECONDS if is_temporary else None
    return replace(state, phase="failed", next_login_at=next_login_at, failed_at_restarts=view.restarts)
