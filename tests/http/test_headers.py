import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPHeaderDict

from crawler.http.headers import retry_after
from crawler.model.download import Response


def wait(*values, date="Sun, 06 Nov 1994 08:49:37 GMT"):
    headers = HTTPHeaderDict([("Date", date), *(("Retry-After", value) for value in values)])
    return retry_after(Response("http://example.com/", 503, headers, b"", ""))


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("0", 0),
        (" 1.5 ", 1.5),
        ("9" * 5000, 86_400),
        ("Sun, 06 Nov 1994 08:50:07 GMT", 30),
        ("Sunday, 06-Nov-94 08:50:07 GMT", 30),
        ("Sun Nov  6 08:50:07 1994", 30),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 86_400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_both_forms_are_read_against_the_servers_clock(value, seconds):
    assert wait(value) == seconds


@pytest.mark.parametrize("value", ["", "-5", "soon", "nan", "inf", "1e3", "²", "31 Feb 2030 00:00:00 GMT"])
def test_an_invalid_value_is_ignored(value):
    assert wait(value) is None


def test_without_a_valid_date_our_own_clock_is_used():
    assert wait(formatdate(time.time() + 1000, usegmt=True), date="today") == pytest.approx(1000, abs=60)


def test_of_several_headers_the_longest_wait_wins():
    assert wait("5", "soon", "9") == 9
    assert wait() is None


@settings(derandomize=True, deadline=None)
@given(st.text() | st.from_regex(r"\d{1,3} (Feb|Dec) \d{1,5} \d\d:\d\d:\d\d", fullmatch=True))
def test_any_value_gives_a_bounded_wait_or_none(value):
    assert 0 <= (wait(value) or 0) <= 86_400
