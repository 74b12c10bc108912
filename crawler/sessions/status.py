"""What `crawlery status` says about a run's sessions and their proxies."""

from typing import Any

from crawler.frontier.redis.status import Status
from crawler.sessions.state import ProxyState, SessionState

_MAX_LISTED = 50


def session_rows(status: Status) -> list[dict[str, Any]]:
    """A crawl may pin any number of sessions, so only the first few are listed."""
    return [
        {
            "session": name,
            "state": state.phase,
            "proxy": state.proxy,
            "logins": state.logins,
            "problem": state.problem or None,
        }
        for name, state in _states(status)[:_MAX_LISTED]
    ]


def proxy_rows(status: Status) -> list[dict[str, Any]]:
    states = {name: ProxyState.from_json(text) for name, text in sorted(status.proxies.items())}
    return [
        {"proxy": name, "sessions": state.sessions, "resting": state.rests_until * 1000 > status.now}
        for name, state in states.items()
    ]


def session_waits(status: Status) -> list[str]:
    """A sentence for each session that a running crawl's requests may be waiting for."""
    if status.state != "running":
        return []
    waits = []
    for name, state in _states(status):
        if state.phase == "logging_in":
            waits.append(f'the session "{name}" is logging in')
        elif state.phase == "new" and state.problem:
            waits.append(f'the session "{name}" will log in again after: {state.problem}')
    return waits[:3]


def _states(status: Status) -> list[tuple[str, SessionState]]:
    # Shorter names come first, so that "pool-2" is before "pool-10".
    names = sorted(status.sessions, key=lambda name: (len(name), name))
    return [(name, SessionState.from_json(status.sessions[name])) for name in names]
