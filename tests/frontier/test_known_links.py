from crawler.frontier import known_links
from crawler.frontier.known_links import KnownLinks

LINKS = [f"http://a.test/{number}" for number in range(200_000)]


def test_a_settled_link_stays_known_and_one_out_of_scope_only_until_the_scope_grows():
    known = KnownLinks()
    known.remember("settled")
    known.remember("outside", outside_scope_of=0)
    assert known.unknown(["settled", "outside", "new"], scope_size=0) == ["new"]
    assert known.unknown(["settled", "outside", "new"], scope_size=1) == ["outside", "new"]
    known.remember("outside")
    assert known.unknown(["outside"], scope_size=2) == []


def test_crawls_do_not_share_what_they_know_and_each_can_forget():
    one, other = KnownLinks(), KnownLinks()
    one.remember("link")
    assert other.unknown(["link"], 1) == ["link"]
    one.forget()
    assert one.unknown(["link"], 1) == ["link"]


def test_a_hundred_thousand_links_are_nearly_all_kept_and_no_other_is_taken_for_one():
    known = KnownLinks()
    for link in LINKS[::2]:
        known.remember(link)
    assert len(known.unknown(LINKS[::2], 1)) < 1000
    assert known.unknown(LINKS[1::2], 1) == LINKS[1::2]


def test_a_full_table_forgets_old_links_and_invents_none(monkeypatch):
    monkeypatch.setattr(known_links, "_FIRST_SLOTS", 8)
    monkeypatch.setattr(known_links, "_MOST_SLOTS", 64)
    monkeypatch.setattr(known_links, "_table", known_links._Table())
    known = KnownLinks()
    for link in LINKS[:5000]:
        known.remember(link)
        assert not known.unknown([link], 1)
    assert len(known.unknown(LINKS[:5000], 1)) >= 5000 - 64
    assert known.unknown(LINKS[5000:10_000], 1) == LINKS[5000:10_000]
