"""What a status says about a run's sessions and their proxies."""

from crawler.engine.run_hooks import LiveRun, RunHooks, Section
from crawler.features.sessions.redis_store import RedisSessionStore
from crawler.features.sessions.state import ProxyState, SessionState
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.status import Status

_MAX_LISTED, _MAX_WAITS = 50, 3


class Hooks(RunHooks):
    def waits(self, redis: RedisConnection, status: Status) -> list[str]:
        waits = []
        for name, state in _states(RedisSessionStore(redis, status.fields.id)):
            if state.phase == "logging_in":
                waits.append(f'the session "{name}" is logging in')
            elif state.phase == "new" and state.problem:
                waits.append(f'the session "{name}" will log in again after: {state.problem}')
        return waits[:_MAX_WAITS]

    def status(self, run: LiveRun, *, is_detailed: bool) -> Section:
        store = RedisSessionStore(run.redis, run.run.id)
        sessions = [
            {
                "session": name,
                "state": state.phase,
                "proxy": state.proxy,
                "logins": state.logins,
                "problem": state.problem or None,
            }
            for name, state in _states(store)[:_MAX_LISTED]
        ]
        states = {
            name: ProxyState.from_json(text) for name, text in sorted(store.first_values("proxies").items())
        }
        resting = [name for name, state in states.items() if state.rests_until * 1000 > run.status.now]
        proxies = [
            {"proxy": name, "sessions": state.sessions, "resting": name in resting}
            for name, state in states.items()
        ]
        rows = [["-" if cell is None else cell for cell in session.values()] for session in sessions]
        return Section(
            {"sessions": sessions, "proxies": proxies},
            lines=[f"Proxies that are resting: {', '.join(resting)}"] if resting else [],
            table=[list(sessions[0]), *rows] if sessions else [],
        )


def _states(store: RedisSessionStore) -> list[tuple[str, SessionState]]:
    stored = store.first_values("sessions")
    # Shorter names come first, so that "pool-2" is before "pool-10".
    return [
        (name, SessionState.from_json(stored[name]))
        for name in sorted(stored, key=lambda name: (len(name), name))
    ]
