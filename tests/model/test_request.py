import json
from datetime import date
from functools import partial

import pytest

from crawler import CrawleryError, Request
from crawler.model.request import is_harmless_header, url_fingerprint

URL = "https://example.com/a"


def parse_city(page, city, tags=None):
    pass


def test_a_request_holds_a_resolved_url_a_parsers_name_and_its_arguments():
    request = Request("HTTPS://Example.com:443/x/../a#top", parse_city, city="Kyiv")
    assert (request.url, request.parser, request.arguments) == (URL, "parse_city", {"city": "Kyiv"})


def test_arguments_may_be_given_by_position_and_the_parser_by_name():
    expected = Request(URL, parse_city, city="Kyiv")
    assert Request(URL, parse_city, "Kyiv") == Request(URL, parser=parse_city, city="Kyiv") == expected


def test_arguments_are_copied_as_json_would_carry_them():
    tags = ["old", (1, 2)]
    request = Request(URL, parse_city, city="Kyiv", tags=tags)
    tags.append("new")
    assert request.arguments["tags"] == ["old", [1, 2]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Request(URL, lambda page: None), "a lambda cannot be a parser"),
        (lambda: Request(URL, partial(parse_city, city="x")), "a partial cannot be a parser"),
        (lambda: Request(URL, parse_city, city=date.today()), '"city" holds a date, which JSON cannot'),
        (lambda: Request(URL, parse_city, city=[float("nan")]), '"city" holds nan'),
        (lambda: Request(URL, parse_city, city={1: 2}), "keys that are not text"),
        (lambda: Request(URL, parse_city, citty="x"), 'did you mean "city"'),
        (lambda: Request(URL, parse_city), "missing a required argument: 'city'"),
        (lambda: Request(URL, parse_city, city="x", priority=1), r"use .replace\(priority="),
        (lambda: Request("ftp://example.com/"), "not an http"),
        (lambda: Request(None), "must be text"),
        (lambda: Request(URL).replace(priority=10**7), "priority is 10000000, but must be"),
        (lambda: Request(URL).replace(prority=1), 'did you mean "priority"'),
        (lambda: Request(URL).replace(body={"a": 1}), "use json="),
        (lambda: Request(URL).replace(method="GET /"), "HTTP method"),
        (lambda: Request(URL).replace(headers={"X-Key": "a\r\nHost: b"}), "one line"),
    ],
)
def test_a_request_that_could_not_work_is_refused_where_it_is_made(make, message):
    with pytest.raises(CrawleryError, match=message):
        make()


def test_a_request_cannot_be_changed_in_place():
    with pytest.raises(AttributeError, match="replace"):
        Request(URL).priority = 1


def test_a_body_makes_a_post_unless_a_method_is_given():
    assert Request(URL).replace(body="é").method == "POST"
    request = Request(URL).replace(json={"page": 2}, method="put")
    assert (request.method, request.body) == ("PUT", b'{"page":2}')
    assert request.headers == {"Content-Type": "application/json"}


def test_headers_add_to_earlier_ones_whatever_their_case():
    request = Request(URL).replace(headers={"Accept": "a", "X-A": "1"}).replace(headers={"accept": "b"})
    assert request.headers == {"accept": "b", "X-A": "1"}


def test_every_setting_survives_storage_and_defaults_take_no_room():
    request = Request(URL, parse_city, city="杭州").replace(
        priority=-3, headers={"X-A": "1"}, body=b"\0\xff", key="k", wait_for="p", scheme_was_guessed=True
    )
    restored = Request.restore(URL, json.loads(json.dumps(request.extras())))
    assert restored == request
    assert (restored.body, restored.render, restored.priority, restored.scheme_was_guessed) == (
        b"\0\xff",
        True,
        -3,
        True,
    )
    assert Request(URL).replace(priority=0, method="get", headers={}).extras() == {}
    assert Request(URL).replace(render=False).extras() == {"render": False}


def test_a_password_in_a_url_is_kept_apart_and_never_stored_or_shown():
    request = Request("https://ann:s%40cret@example.com/a")
    assert (request.url, request.credentials) == (URL, "ann:s@cret")
    assert "cret" not in f"{request!r}{request.extras()}"
    assert request.replace(url="https://other.example/").credentials is None


def test_identity_is_method_canonical_url_body_parser_and_key():
    plain = Request(URL)
    same = [Request(URL + "?utm_source=x"), Request(URL, None, n=1), plain.replace(priority=1)]
    assert {one.fingerprint() for one in same} == {plain.fingerprint()}
    assert url_fingerprint(URL) == plain.fingerprint()
    others = [plain, Request(URL + "/"), Request(URL, "other"), Request(URL + "/").replace(key="k")]
    others += [
        plain.replace(**one) for one in ({"method": "HEAD"}, {"body": "1"}, {"body": "2"}, {"key": "k"})
    ]
    assert len({one.fingerprint() for one in others}) == len(others)


def test_fingerprints_are_a_stored_format():
    assert url_fingerprint(URL) == -987803534012979804
    assert Request(URL, "other").replace(body="x", key="k").fingerprint() == -5204510723720213454


@pytest.mark.parametrize(
    ("method", "status", "becomes"),
    [
        ("POST", 301, "GET"),
        ("POST", 302, "GET"),
        ("PUT", 302, "PUT"),
        ("PUT", 303, "GET"),
        ("POST", 307, "POST"),
        ("POST", 308, "POST"),
    ],
)
def test_a_redirect_changes_the_method_as_the_fetch_standard_says(method, status, becomes):
    hop = Request(URL, parse_city, city="x").replace(method=method, json=1).redirected(URL + "b", status)
    assert (hop.url, hop.method, hop.arguments) == (URL + "b", becomes, {"city": "x"})
    assert (hop.body is None) == (hop.headers == {}) == (becomes == "GET")


def test_secrets_follow_a_redirect_only_within_the_origin():
    request = Request("https://a:b@example.com/").replace(headers={"X-Api-Key": "k", "Accept": "*/*"})
    assert request.redirected(URL, 302).headers == request.headers
    elsewhere = request.redirected("http://example.com/", 302)
    assert (elsewhere.headers, elsewhere.credentials) == ({"Accept": "*/*"}, None)
    assert not any(map(is_harmless_header, ["Authorization", "cookie", "X-Token"]))
