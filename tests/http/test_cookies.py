import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPHeaderDict

from crawler.errors import CrawleryError
from crawler.http.cookie_files import read_cookie_file
from crawler.http.cookies import (
    Cookie,
    cookie_header,
    cookie_site,
    received_cookies,
)
from crawler.model.download import Response
from tests.support.programs import need
from tests.support.server import Server, html

NOW = 1_700_000_000.0  # 14 November 2023
PAGE = "https://www.example.co.uk/shop/cart?x=/y"


def received(*lines, url=PAGE, date=""):
    headers = HTTPHeaderDict([("Date", date), *(("Set-Cookie", line) for line in lines)])
    return received_cookies(Response(url, 200, headers, b"", ""), NOW)


@pytest.mark.parametrize(
    ("line", "url", "sent"),
    [
        ("a=1", "https://www.example.co.uk/shop", True),
        ("a=1", "http://www.example.co.uk:8080/shop/x", True),
        ("a=1", "https://www.example.co.uk/shopping", False),
        ("a=1", "https://www.example.co.uk/", False),
        ("a=1", "https://sub.www.example.co.uk/shop", False),
        ("a=1; Path=nonsense", "https://www.example.co.uk/shop", True),
        ("a=1; Path=/x; PATH=/", "https://www.example.co.uk/", True),
        ("a=1; Path=/shop/", "https://www.example.co.uk/shop", False),
        ("a=1; Domain=.EXAMPLE.co.uk", "https://a.b.example.co.uk/shop", True),
        ("a=1; Domain=example.co.uk", "https://badexample.co.uk/shop", False),
        ("a=1; Secure", "http://www.example.co.uk/shop", False),
        ("a=1; Secure", PAGE, True),
    ],
)
def test_a_cookie_goes_only_where_its_domain_path_and_secure_allow(line, url, sent):
    assert cookie_header(received(line), url, NOW) == ("a=1" if sent else None)


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("a=1; Domain=co.uk", PAGE),
        ("a=1; Domain=other.co.uk", PAGE),
        ("a=1; Domain=sub.www.example.co.uk", PAGE),
        ("a=1; Domain=github.io", "https://me.github.io/"),
        ("a=1; Domain=0.0.1", "http://127.0.0.1/"),
        ("a=1; Secure", "http://example.com/"),
        ("__Secure-a=1", PAGE),
        ("__Host-a=1; Secure; Path=/; Domain=example.co.uk", PAGE),
        ("a=\x01", PAGE),
        ("=", PAGE),
        pytest.param("a=" + "x" * 4096, PAGE, id="too long"),
    ],
)
def test_a_cookie_that_breaks_the_rules_is_refused(line, url):
    assert received(line, url=url) == []


@pytest.mark.parametrize(
    ("attributes", "life"),
    [
        ("Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", 60),
        ("Max-Age=60; Max-Age=soon", 60),
        ("Max-Age=99999999999999999999", 400 * 86_400),
        ("expires=Tue, 14-Nov-23 22:14:20 GMT", 60),
        ('Expires="Tuesday 14/November/2023 22:14:20 GMT"', 60),
        ("Expires=Tue Nov 14 2023 22:14:20 GMT+0000 (UTC)", 60),
        ("Expires=never", None),
    ],
)
def test_a_cookies_lifetime_comes_from_max_age_then_expires(attributes, life):
    [cookie] = received(f"a=1; {attributes}")
    assert cookie.expires == (life and NOW + life)
    assert bool(cookie_header([cookie], PAGE, NOW + 61)) == (life != 60)


def test_expiry_allows_for_a_server_whose_clock_is_wrong():
    [cookie] = received("a=1; Expires=Sat, 01 Jan 2000 01:00:00 GMT", date="Sat, 01 Jan 2000 00:00:00 GMT")
    assert cookie.expires == NOW + 3600


@pytest.mark.parametrize("ending", ["Max-Age=0", "Max-Age=-1", "Expires=Thu, 01 Jan 1970 00:00:00 GMT"])
def test_a_deletion_has_the_key_of_what_it_deletes(ending):
    [kept], [deletion] = received("a=1"), received(f"a=; {ending}")
    assert deletion.key == kept.key
    assert deletion.expired(NOW)


def test_values_return_as_they_came_with_longer_paths_first():
    cookies = received('z="a b",=\xe9\xa0; Path=/', "bare; Path=/", "deep=0", "deep=1")
    assert cookie_header(reversed(cookies), PAGE, NOW) == 'deep=1; z="a b",=\xe9\xa0; bare'


def test_a_site_is_the_registrable_domain():
    hosts = ["a.b.example.co.uk", "me.github.io", "co.uk", "localhost", "127.0.0.1", "[::1]"]
    assert list(map(cookie_site, hosts)) == ["example.co.uk", *hosts[1:]]


def test_a_cookies_repr_hides_its_value():
    assert "hunter2" not in repr(received("login=hunter2"))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.characters(max_codepoint=255)) | st.sampled_from(["=", ";", "Domain=", "Max-Age="]))
)
def test_any_header_gives_cookies_that_survive_storage_and_stay_on_their_site(parts):
    for cookie in received("".join(parts)):
        assert Cookie.from_json(cookie.to_json()) == cookie
        assert cookie_site(cookie.domain) == "example.co.uk"


def test_a_file_saved_by_curl_is_read(tmp_path):
    path = str(tmp_path / "cookies.txt")
    page = html("", "", "Set-Cookie: a=1; HttpOnly", "Set-Cookie: b=; Max-Age=600; Path=/b")
    with Server({"/": page}) as server:
        subprocess.run([need("curl"), "-qs", "--noproxy", "*", "-c", path, server.url()], check=True)
    assert cookie_header(read_cookie_file(path).cookies, server.url("/b"), NOW) == "b=; a=1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("gap", ["\t", "  "])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding, gap):
    lines = ["# Netscape HTTP Cookie File", "", ".Example.com|TRUE|/|TRUE|0|a|é x"]
    lines += ["www.example.com:8443|FALSE|/|false|1900000000.5|b|2", "example.com|FALSE|/|FALSE|0|c|3"]
    (tmp_path / "c.txt").write_bytes("\r\n".join(lines).replace("|", gap).encode(encoding))
    cookies = read_cookie_file(str(tmp_path / "c.txt")).cookies
    assert cookie_header(cookies, "https://www.example.com/", NOW) == "a=\xc3\xa9 x; b=2"


def test_a_bad_file_is_reported_without_its_secrets(tmp_path):
    with pytest.raises(CrawleryError, match="cannot read"):
        read_cookie_file(str(tmp_path / "c.txt"))
    (tmp_path / "c.txt").write_text('# saved\n[{"name": "login", "value": "hunter2"}]')
    with pytest.raises(CrawleryError, match=r"line 2.*Netscape") as caught:
        read_cookie_file(str(tmp_path / "c.txt"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_playwrights_saved_state_gives_cookies_and_local_storage(tmp_path, encoding):
    cookie = {"name": "id", "value": "7", "domain": ".a.test", "path": "/", "expires": -1, "secure": False}
    origin = {"origin": "https://a.test", "localStorage": [{"name": "token", "value": "é"}]}
    (path := tmp_path / "state.json").write_text(
        json.dumps({"cookies": [cookie], "origins": [origin]}), encoding
    )
    given = read_cookie_file(str(path))
    assert cookie_header(given.cookies, "http://www.a.test/", NOW) == "id=7"
    assert given.local_storage == {"https://a.test": {"token": "é"}}

    path.write_text('{"cookies": [{"value": "secret"}]}')
    with pytest.raises(CrawleryError, match="not a state that Playwright saved"):
        read_cookie_file(str(path))
