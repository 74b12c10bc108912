import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler import Request
from crawler.frontier.identity import Identity
from crawler.model.spellings import normalized
from crawler.model.urls import canonical, resolve

HEX, PHP, ASP = "0f" * 16, "el4ukv0kqbvoirg7nkp4dncpk3", "lit3py55t21z5v55vlm25s55"
TICKET = "Xy_9-" * 8


def key(target):
    return normalized(resolve("http://a.test" + target)).removeprefix("http://a.test")


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        ("/%7e%41%2d%5F%2e?%61=%c3%a8", "/~A-_.?a=%C3%A8"),
        ("/a/%2e%2E/b/./c", "/b/c"),
        ("/a|b?c|d%7c", "/a%7Cb?c%7Cd%7C"),
        ("/?%75tm_source=x&a=1", "/?a=1"),
        (f"/forum?s={HEX}", "/forum"),
        (f"/?s={HEX.upper()}&f=2", "/?f=2"),
        (f"/t?a=1&Session={HEX}&b=2&sess_id={PHP}", "/t?a=1&b=2"),
        (f"/t?SID={PHP}&SessionID={ASP}", "/t"),
        ("/t?ASP.NET_SessionId=x&CGISESSID=y&a=1", "/t?a=1"),
        ("/t?topic=1;PHPSESSID=x&b=2", "/t?topic=1&b=2"),
        (f"/t?s={HEX};topic=1", "/t?topic=1"),
        (f"/shop;sid={HEX}/cart;v=2;CFID=7?a=1", "/shop/cart;v=2?a=1"),
        (f"/app/(X(1)S({ASP})F({TICKET}))/page.aspx", "/app/page.aspx"),
        (f"/(A({TICKET}))/", "/"),
        (f"/({ASP})/page.aspx", "/page.aspx"),
    ],
)
def test_spellings_and_session_ids_do_not_count(target, wanted):
    assert key(target) == wanted


@pytest.mark.parametrize(
    "target",
    [
        "/a%2Fb%3F%3B%25?a=%26%3D%2B+%20",
        "/a%2541/100%/%zz?",
        f"/file?id={HEX}&md5={HEX}&ids={HEX}&news={HEX}",
        f"/?s={HEX}",
        f"/search?s={HEX}",
        f"/find?s=kettle&s={PHP}&s={HEX}0&s={HEX}+virus",
        "/story?sid=1234&session=2024-keynote&session_id=7",
        "/talk?sessionid=123e4567-e89b-12d3-a456-426614174000",
        f"/call?sid=CA{HEX}",
        "/story?sid=01arz3ndektsv4rrffg69g5fav",
        f"/story?sid={'7' * 26}&session=internationalcollaboration",
        f"/go?to=/t%3Fs%3D{HEX}",
        f"/item;id={HEX};sid=7",
        "/wiki/(F(x))/(S(short))/(disambiguation)/",
    ],
)
def test_what_may_name_content_is_kept(target):
    assert key(target) == target


PIECES = [*"/?&=;|%a", "%7e", "%61", "%3b", "utm_a", ";jsessionid=1", "phpsessid=", f"s={HEX}", f"(S({ASP}))"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_urls_with_one_record_id_are_one_page_under_every_identity(tail):
    url = resolve("http://a.test/" + tail)
    for identity in Identity:
        assert identity.of_url(url) == identity.of_url(canonical(url)) == identity.of(Request(url))
