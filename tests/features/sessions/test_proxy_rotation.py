from crawler.features.sessions.proxy_rotation import ProxyRotation
from crawler.features.sessions.store import MemorySessionStore


def all_resting(*names):
    rotation = ProxyRotation(MemorySessionStore([]), names)
    for now, name in enumerate(names * 2):
        rotation.record_block(name, now)
    assert not rotation.any_is_available(10)
    return rotation


def test_while_every_proxy_rests_each_is_tried_in_turn():
    rotation, taken = all_resting("a", "b", "c"), []
    for now in range(10, 14):
        taken.append(rotation.take(f"token{now}", now, other_than=None))
        rotation.record_block(taken[-1], now)
    assert taken == ["a", "b", "c", "a"]


def test_a_page_that_comes_through_a_resting_proxy_ends_its_rest():
    rotation = all_resting("a", "b", "c")
    rotation.record_success("b")
    assert rotation.take("token", 10, other_than="b") == "b"
