import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPHeaderDict

from crawler.errors import UsageError
from crawler.model import urls
from crawler.model.download import Response, redirect_target

BASE = "http://a.test/dir/page?x=1"
quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@pytest.mark.parametrize(
    ("href", "wanted"),
    [
        ("\n\t /a.html \n", "http://a.test/a.html"),
        ("../x/../b#top", "http://a.test/b"),
        ("", BASE),
        ("?", "http://a.test/dir/page?"),
        ("\\\\b.test\\c", "http://b.test/c"),
        ("HTTPS://Bücher.test:443/ä b", "https://xn--bcher-kva.test/%C3%A4%20b"),
        ("//me:secret@b.test/@me", "http://b.test/@me"),
        ("/\ud800", "http://a.test/%EF%BF%BD"),
        *[(bad, None) for bad in ("http://[host]/", "javascript:go()", "mailto:a@b.test", "ftp://a.test/")],
    ],
)
def test_links_resolve_as_in_a_browser(href, wanted):
    assert urls.resolve(href, BASE) == wanted


@pytest.mark.parametrize(
    "target",
    ["/aB", "/no%235", "/a%252Fb", "/a%2fb", "/100%/a%20b", "/%7E|[]", "/p?z=1&a=2", "/w?Front", "/s?q=a+b"],
)
def test_case_escapes_and_queries_are_sent_and_keyed_as_written(target):
    assert urls.canonical(urls.resolve(target, BASE)) == "http://a.test" + target


@pytest.mark.parametrize(
    ("encoding", "query", "wanted"),
    [
        ("gbk", "中文€😀", "%D6%D0%CE%C4%80%26%23128512%3B"),
        ("gb18030", "€😀", "%A2%E3%949%FC6"),
        ("big5", "十", "%A4Q"),
        ("shift_jis", "髙①", "%FB%FC%87@"),
        ("euc-jp", "①", "%AD%A1"),
        ("iso-2022-jp", "aあb", "a%1B$B$%22%1B(Bb"),
        ("windows-1251", "да\n %41 #я", "%E4%E0%20%41%20"),
        ("utf-16le", "é", "%C3%A9"),
    ],
)
def test_the_query_takes_the_pages_encoding_and_the_path_does_not(encoding, query, wanted):
    assert urls.resolve(f"/é?{query}", BASE, encoding) == f"http://a.test/%C3%A9?{wanted}"


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        ("/?utm_source=x&b=2&gclid=1&a=1&fbclid", "/?b=2&a=1"),
        ("/p?UTM_medium=x", "/p"),
        ("/in;jsessionid=AB12?PHPSESSID=1&q=2", "/in?q=2"),
        ("/(S(abcdefghijklmnopqrstuvwx))/p", "/p"),
        ("/t?sid=" + "a1" * 16, "/t"),
        ("/t?sid=7&not_utm_x=1&q=gclid", "/t?sid=7&not_utm_x=1&q=gclid"),
        ("/p;v=2?", "/p;v=2?"),
    ],
)
def test_the_key_drops_only_tracking_parameters_and_session_ids(target, wanted):
    assert urls.canonical("http://a.test" + target) == "http://a.test" + wanted


PIECES = [
    "/",
    "?",
    "&",
    "=",
    ";",
    "#",
    "%",
    ".",
    "a",
    "é",
    "utm_a",
    "gclid",
    ";jsessionid=1",
    "/(S(",
    "x" * 24,
    "))",
]


@quick
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_resolving_or_canonicalising_twice_equals_once(tail):
    url = urls.resolve("http://a.test/" + tail)
    assert urls.resolve(url) == url
    assert urls.canonical(urls.canonical(url)) == urls.canonical(url)


@quick
@given(
    st.text(st.characters()), st.sampled_from(["utf-8", "gb18030", "iso-2022-jp", "koi8-r", "replacement"])
)
def test_any_text_resolves_to_ascii_or_to_nothing(text, encoding):
    for href in (text, "?\ud800" + text, "//" + text):
        assert (urls.resolve(href, BASE, encoding) or "").isascii()


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("htp://shop", 'did you mean "http://shop"?'),
        ("https//shop.test/a", 'did you mean "https://shop.test/a"?'),
        ("shop.test", 'did you mean "https://shop.test"?'),
        ("ftp://shop.test", 'write it like "https://example.com/page"'),
    ],
)
def test_a_mistyped_url_is_refused_with_advice(typed, advice):
    with pytest.raises(UsageError) as raised:
        urls.parse_url(typed)
    assert str(raised.value) == f'"{typed}" is not an http(s) URL; {advice}'


@pytest.mark.parametrize(
    "typed", ["htp://me:hunter2@shop", "http://me:hunter2/@[x", "me:hunter2@shop\x1b[2J"]
)
def test_an_error_shows_no_password_or_escape_code(typed):
    with pytest.raises(UsageError) as raised:
        urls.parse_url(typed)
    assert "hunter2" not in str(raised.value)
    assert str(raised.value).isprintable()


def test_credentials_are_decoded_and_taken_from_the_authority_only():
    assert urls.credentials("http://me:p%40ss@a.test/") == "me:p@ss"
    assert urls.credentials("http://token@a.test/") == "token:"
    assert urls.credentials("http://a.test/x:y@z") is None


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://www.a.test:8443/p?q=/", ("www.a.test", "https://www.a.test:8443", "/p?q=/", "a.test:8443")),
        ("http://[::1]/", ("[::1]", "http://[::1]", "/", "[::1]")),
        ("http://[::1]:81/a", ("[::1]", "http://[::1]:81", "/a", "[::1]:81")),
        ("http://a/b", ("a", "http://a", "/b", "a")),
    ],
)
def test_a_url_is_cut_into_its_parts(url, parts):
    assert (urls.host_of(url), urls.origin_of(url), urls.path_of(url), urls.site_of(url)) == parts


def test_a_typed_domain_is_spelled_as_in_urls():
    assert urls.ascii_host("Bücher.TEST") == "xn--bcher-kva.test"
    assert [urls.ascii_host(name) for name in ("", "a b", "a.test/x", "a.test:80")] == [None] * 4


@pytest.mark.parametrize("path", ["/a/b" * 5, "/shop" + "/img" * 5, "/x" * 20, "/docs/en/help" * 5 + "/p"])
def test_a_path_that_repeats_endlessly_is_a_trap(path):
    assert urls.repeats_itself("http://a.test" + path)


@pytest.mark.parametrize(
    "path",
    [
        "/django/django/tree/main/django/django",
        "/0/0/0/0/0/0/7.jpg",
        "/2011/11/11/11/11",
        "/?p=" + "/a/b" * 9,
    ],
)
def test_ordinary_repetition_is_no_trap(path):
    assert not urls.repeats_itself("http://a.test" + path)


@pytest.mark.parametrize(
    "path",
    [
        "/find?q=tea" + "&a=1" * 12,
        "/find?" + "x=a&x=b&" * 6,
        "/find?" + "&".join(f"x={value}" for value in "abbabaabbbab"),
        "/find?" + "ids[]=1&" * 60,
        "/docs/" + "/".join("abbabaabbbab") + "/",
    ],
)
def test_a_url_that_keeps_adding_the_same_few_parts_is_a_trap(path):
    assert urls.repeats_itself("http://a.test" + path)


@pytest.mark.parametrize(
    "path",
    [
        "/find?" + "&".join(f"colour={number}" for number in range(40)),
        "/cart?" + "&".join(f"id={number}&count=1" for number in range(40)),
        "/cart?" + "count%5B%5D=1&" * 20,
        "/roll?die=6&die=6&die=6&die=6&die=6",
        "/tiles/0/1/1/0/1/0/0/1/1/0/1/0/0/1.png",
    ],
)
def test_a_long_list_of_values_is_no_trap(path):
    assert not urls.repeats_itself("http://a.test" + path)


@pytest.mark.parametrize(
    ("location", "wanted"),
    [
        (b"/caf\xe9?q=\xe9", "http://a.test/caf%E9?q=%E9"),
        ("/à b".encode(), "http://a.test/%C3%A0%20b"),
        ("//bücher.test/".encode(), "http://xn--bcher-kva.test/"),
        (b"file:///etc/hosts", None),
        (b"", None),
    ],
)
def test_the_raw_bytes_of_a_location_are_kept(location, wanted):
    headers = HTTPHeaderDict({"Location": location.decode("latin-1")})
    assert redirect_target(Response(BASE, 302, headers, b"", "")) == wanted


WAYS = [
    "",
    "",
    "/",
    "./",
    "../",
    "../../../",
    "//b.test/",
    "https://B.test:443/",
    "http://0x7f.1/",
    "http://:/",
]
PLAIN_PIECES = [*"aZ9_~-.%,+=()/?&#;@", "..", "%2e", "/./", "html", ":", "'", " ", "\\", "é"]


@settings(quick, max_examples=1000)
@given(
    st.lists(
        st.tuples(st.sampled_from(WAYS), st.lists(st.sampled_from(PLAIN_PIECES), max_size=5).map("".join))
    ),
    st.sampled_from(
        [BASE, "https://a.test:8/", "http://a.test/x/y/z?q=/r/", "http://a.test/x#/y/", "http://a.test"]
    ),
    st.sampled_from(["utf-8", "shift_jis", "iso-2022-jp", "utf-16le"]),
)
def test_links_resolve_together_as_they_do_one_by_one(pieces, base, encoding):
    hrefs = [way + rest for way, rest in pieces]
    one_by_one = {href: url for href in hrefs if (url := urls.resolve(href, base, encoding))}
    assert list(urls.resolve_all(hrefs, base, encoding).items()) == list(one_by_one.items())
