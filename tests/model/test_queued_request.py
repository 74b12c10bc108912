import pytest

from crawler.model.queued_request import QueuedRequest
from crawler.model.request import url_fingerprint

HOME = "https://example.com/"


@pytest.mark.parametrize(
    "entry",
    [
        QueuedRequest(HOME),
        QueuedRequest(
            HOME + "a", referrer=HOME, seed=HOME, parent=url_fingerprint(HOME), parent_task="t", depth=1
        ),
        QueuedRequest(HOME + "a", referrer=HOME, parent=1),
        QueuedRequest(
            HOME + "a", referrer="https://example.com.other.test/", seed="http://example.com/", parent=-5
        ),
        QueuedRequest(
            HOME, {"parser": "p", "arguments": {"city": "杭州 \ud800"}}, "render", attempts=2, crashes=1
        ),
        QueuedRequest(HOME, role="seed", chain=(HOME,), chain_set_cookie=True, hop_id=-(2**63)),
        QueuedRequest(HOME, chain=(HOME,), hop_id=1, chain_id=2, chain_method="POST"),
    ],
)
def test_an_entry_is_read_back_as_it_was_stored(entry):
    assert QueuedRequest.decode(entry.encode()) == entry


def test_the_stored_form_of_a_link_stays_readable_by_later_releases():
    stored = 'fetch 1 0 2 ["https://example.com/a","/","/",true,"t"]'
    link = QueuedRequest(HOME + "a", {}, "fetch", 2, HOME, HOME, url_fingerprint(HOME), "t", attempts=1)
    assert (link.encode(), QueuedRequest.decode(stored)) == (stored, link)
