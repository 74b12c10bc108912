"""Two tasks that read a session at the same instant."""

from crawler.features.sessions.lifecycle import Lifecycle
from crawler.features.sessions.store import MemorySessionStore
from crawler.options import Options


def test_a_task_that_loses_the_race_to_log_in_uses_up_no_proxy():
    store, proxies = MemorySessionStore([]), ("http://a.test:1", "http://b.test:1")
    lifecycle = Lifecycle(store, Options(proxy=proxies), has_login=True)
    snapshot = store.read("first")
    winner = lifecycle.begin_login("first", snapshot, "winner")
    assert lifecycle.begin_login("first", snapshot, "loser") is None
    other = lifecycle.begin_login("second", store.read("second"), "other")
    assert {winner.proxy, other.proxy} == {"a.test:1", "b.test:1"}
