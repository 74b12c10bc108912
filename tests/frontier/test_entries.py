import pytest

from crawler.frontier.entries import Entry
from crawler.spider.request import url_fingerprint

HOME = "https://example.com/"


@pytest.mark.parametrize(
    "entry",
    [
        Entry(HOME),
        Entry(HOME + "a", referrer=HOME, seed=HOME, parent=url_fingerprint(HOME), parent_task="t", depth=1),
        Entry(HOME + "a", referrer=HOME, parent=1),
        Entry(HOME + "a", referrer="https://example.com.other.test/", seed="http://example.com/", parent=-5),
        Entry(HOME, {"parser": "p", "arguments": {"city": "杭州 \ud800"}}, "render", attempts=2, crashes=1),
        Entry(HOME, role="seed", chain=(HOME,), chain_set_cookie=True, revisit_id=-(2**63)),
    ],
)
def test_an_entry_is_read_back_as_it_was_stored(entry):
    assert Entry.decode(entry.encode()) == entry


def test_the_stored_form_of_a_link_stays_readable_by_later_releases():
    stored = 'fetch 1 0 2 ["https://example.com/a","/","/",true,"t"]'
    link = Entry(HOME + "a", {}, "fetch", 2, HOME, HOME, url_fingerprint(HOME), "t", attempts=1)
    assert (link.encode(), Entry.decode(stored)) == (stored, link)
