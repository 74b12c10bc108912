"""Which proxy a new session gets. One that keeps being blocked, or cannot be reached, is rested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from crawler.features.sessions.state import ProxyState
from crawler.features.sessions.store import SessionStore
from crawler.http.proxies import FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS

# A block may be meant for the session alone, so a proxy is rested only after this many with no page between.
BLOCKS_BEFORE_REST = 2


@dataclass(frozen=True)
class ProxyRotation:
    store: SessionStore
    names: Sequence[str]

    def take(self, token: str, now: float, *, other_than: str | None) -> str | None:
        """The least used proxy that is not resting. If all are, the one that was blocked longest ago."""

        def order(name: str) -> tuple[bool, float, bool, int]:
            state = states[name]
            is_resting = state.rests_until > now
            return is_resting, state.blocked_at if is_resting else 0, name == other_than, state.sessions

        while self.names:
            stored = self.store.values("proxies")
            states = self._states(stored)
            chosen = min(self.names, key=order)
            taken = replace(states[chosen], sessions=states[chosen].sessions + 1, last_token=token)
            if self.store.swap("proxies", chosen, stored.get(chosen, ""), taken.to_json()):
                return chosen
        return None

    def any_is_available(self, now: float) -> bool:
        return any(state.rests_until <= now for state in self._states(self.store.values("proxies")).values())

    def record_block(self, name: str | None, now: float) -> None:
        def blocked(state: ProxyState) -> ProxyState:
            state = replace(state, blocked_at=now)
            # Sessions that are blocked during a rest do not lengthen it.
            if state.rests_until > now:
                return state
            if (rests := state.blocks + 1 - BLOCKS_BEFORE_REST) < 0:
                return replace(state, blocks=state.blocks + 1)
            seconds = min(FIRST_BACKOFF_SECONDS * 2 ** min(rests, 10), MAX_BACKOFF_SECONDS)
            return replace(state, blocks=state.blocks + 1, rests_until=now + seconds)

        self._update(name, blocked)

    def record_success(self, name: str | None) -> None:
        """This also ends a rest, because a page that was fetched before a block is often reported later."""
        self._update(name, lambda state: replace(state, blocks=0, rests_until=0))

    def _states(self, stored: dict[str, str]) -> dict[str, ProxyState]:
        return {name: ProxyState.from_json(stored.get(name, "")) for name in self.names}

    def _update(self, name: str | None, change: Callable[[ProxyState], ProxyState]) -> None:
        while name:
            old = self.store.values("proxies").get(name, "")
            if self.store.swap("proxies", name, old, change(ProxyState.from_json(old)).to_json()):
                return
