"""Referer, the default language, given cookies, and where secrets may go."""

import pytest

from crawler import Request
from crawler.model.queued_request import QueuedRequest
from crawler.model.referrer_policy import POLICIES
from tests.support.crawling import crawl, sent
from tests.support.server import Reply, html, in_turn, links, redirect

OTHER = "127.0.0.2"
SUBMIT = "def parse(page):\n    if page.select('form'):\n        yield page.submit('form')"


@pytest.mark.parametrize(
    ("header", "markup", "expected"),
    [
        ("", "", ("url", "origin", None)),
        ("no-referrer", "", (None, None, None)),
        ("same-origin", "", ("url", None, None)),
        ("origin", "", ("origin", "origin", "origin")),
        ("strict-origin", "", ("origin", "origin", None)),
        ("origin-when-cross-origin", "", ("url", "origin", "origin")),
        ("no-referrer-when-downgrade", "", ("url", "url", None)),
        ("no-referrer, Unsafe-URL, unknown", "", ("url", "url", "url")),
        ("unsafe-url", "<meta name=Referrer content=never>", (None, None, None)),
        ("", "<meta name=referrer content=origin><p><meta name=referrer content=odd>", ("origin",) * 3),
    ],
)
def test_referer_follows_the_pages_policy(serve, header, markup, expected):
    site, other, plain = serve(tls=True), serve(tls=True), serve()
    targets = links(*(server.url("/to") for server in (site, other, plain)))
    site.routes["/from?q=1"] = html("", markup + targets, f"Referrer-Policy: {header}")
    crawl(f"https://ann:secret@{site.host}/from?q=1#part", allow_domain=("127.0.0.1",))
    forms = {"url": site.url("/from?q=1"), "origin": site.url("/"), None: None}
    assert [sent(server, "/to", "referer") for server in (site, other, plain)] == [
        [forms[e]] for e in expected
    ]
    assert sent(site, "/from?q=1", "referer") == [None]


@pytest.mark.parametrize("spider", ["", "def parse(page):\n    return map(page.follow, page.links())"])
def test_a_links_own_policy_overrides_the_pages(serve, spider):
    page = (
        '<a href=/a rel="noopener NoReferrer"></a><a href=/b referrerpolicy=same-origin></a><a href=/c></a>'
    )
    site = serve({"/from": html("", page, "Referrer-Policy: origin")})
    crawl(site.url("/from"), spider=spider)
    assert [hit.headers.get("referer") for hit in site.hits[1:]] == [None, site.url("/from"), site.url("/")]


def test_a_redirect_can_narrow_the_referer_but_never_widen_it(serve):
    site, other = serve(), serve(address=OTHER)
    other.routes["/away"] = redirect(site.url("/back"), "Referrer-Policy: unsafe-url")
    site.routes |= {
        "/from?q=1": html("", links("/plain", "/hiding", "/detour")),
        "/plain": redirect("/kept"),
        "/hiding": redirect("/hidden", "Referrer-Policy: no-referrer"),
        "/detour": redirect(other.url("/away")),
    }
    crawl(site.url("/from?q=1"))
    assert sent(site, "/kept", "referer") == [site.url("/from?q=1")]
    assert sent(site, "/hidden", "referer") == [None]
    assert sent(other, "/away", "referer") == sent(site, "/back", "referer") == [site.url("/")]


@pytest.mark.parametrize("spider", ["", SUBMIT])
@pytest.mark.parametrize(
    ("options", "expected"),
    [({"referer": False}, None), ({"header": ("referer: https://mine.test/",)}, "https://mine.test/")],
)
def test_the_user_can_turn_referer_off_or_replace_it(serve, spider, options, expected):
    site = serve({"/": html("", links("/to") + "<form method=post action=/to>"), "/to": redirect("/end")})
    crawl(site.url(), spider=spider, **options)
    assert sent(site, "/to", "referer") == sent(site, "/end", "referer") == [expected]


def test_a_requests_own_referer_wins(serve):
    site = serve({"/": html(""), "/to": redirect("/end")})
    spider = (
        "def parse(page):\n    yield page.follow('/to').replace(headers={'Referer': 'https://mine.test/'})"
    )
    crawl(site.url(), spider=spider)
    assert sent(site, "/to", "referer") == sent(site, "/end", "referer") == ["https://mine.test/"]


def test_a_forms_referer_obeys_its_page_and_its_redirect(serve):
    site = serve(
        {
            "/from": html("", "<meta name=referrer content=origin><form method=post action=/to>"),
            "/to": redirect("/end", "Referrer-Policy: no-referrer", status=303),
        }
    )
    crawl(site.url("/from"), spider=SUBMIT)
    assert [hit.headers.get("referer") for hit in site.hits] == [None, site.url("/"), None]


def test_a_very_long_referer_is_cut_to_its_origin(serve):
    site = serve({"*": html("", links("/to"))})
    crawl(site.url("/" + "x" * 5000))
    assert sent(site, "/to", "referer") == [site.url("/")]


def test_only_a_policy_other_than_the_default_is_stored():
    def link(policy):
        return QueuedRequest("https://a.test/b", referrer="https://a.test/", referrer_policy=POLICIES[policy])

    assert link("strict-origin-when-cross-origin").encode() == 'fetch 0 0 0 ["https://a.test/b","/"]'
    assert all(QueuedRequest.decode(link(policy).encode()) == link(policy) for policy in POLICIES)


@pytest.mark.parametrize(("header", "expected"), [((), "en-US,en;q=0.9"), (("accept-language: pt",), "pt")])
def test_a_language_is_always_asked_for(serve, header, expected):
    site = serve()
    crawl(site.url(), header=header)
    assert sent(site, "/", "accept-language") == [expected]


def test_a_pipe_is_escaped_in_a_path_on_the_wire_alone(serve):
    site = serve({"/a%7Cb/?q=c|d": html("", links("next"), "Set-Cookie: id=1; Path=/a%7Cb")})
    first, _ = crawl(site.url("/a|b/?q=c|d"))
    assert (first.record.url, first.record.status) == (site.url("/a|b/?q=c|d"), 200)
    assert sent(site, "/a%7Cb/next", "referer") == [site.url("/a%7Cb/?q=c|d")]
    assert sent(site, "/a%7Cb/next", "cookie") == ["id=1"]


@pytest.mark.parametrize("status", [302, 307])
@pytest.mark.parametrize("address", [OTHER, "127.0.0.1"], ids=["another host", "another port"])
def test_no_secret_goes_along_on_a_detour(serve, address, status):
    site, other = serve(), serve(address=address)
    challenge = Reply(status=401, headers=['WWW-Authenticate: Digest realm="r", nonce="n"'])
    other.routes |= {"/away": redirect(site.url("/back"), status=status), "/asks": challenge}
    site.routes |= {
        # The site's own cookies ignore ports, as in a browser.
        "/?token=secret": html("", "", *["Set-Cookie: jar=secret"] * (address == OTHER)),
        "/detour": redirect(other.url("/away"), status=status),
        "/trap": redirect(other.url("/asks"), status=status),
    }
    spider = """def parse(page):
        for path in ("/detour", "/trap"):
            yield page.follow(path).replace(headers={"X-Own": "secret", "Referer": page.url})"""
    header = ("X-Key: secret", "Cookie: given=secret")
    crawl(site.url("/?token=secret"), spider=spider, header=header, auth="ann:secret")

    assert other.targets() == ["/away", "/asks"]
    for hit in other.hits:
        assert "secret" not in str(hit.headers)
        assert "authorization" not in hit.headers
    [back] = site.hits_of("/back")
    assert (back.headers["x-key"], back.headers["authorization"]) == ("secret", "Basic YW5uOnNlY3JldA==")
    assert back.headers["cookie"] == "given=secret" + "; jar=secret" * (address == OTHER)
    assert (sent(site, "/detour", "x-own"), sent(site, "/back", "x-own")) == (["secret"], [None])


@pytest.mark.parametrize(
    ("set_cookie", "expected"),
    [
        ("id=new", "theme=dark; id=new"),
        ("id=new; Domain=127.0.0.1; HttpOnly", "theme=dark; id=new"),
        ("id=; Max-Age=0", "theme=dark"),
        ("id=new; Path=/elsewhere", "id=old; theme=dark"),
        ("more=1", "id=old; theme=dark; more=1"),
    ],
)
def test_a_site_can_renew_or_delete_a_given_cookie(serve, set_cookie, expected):
    site = serve({"/": html("", links("/next"), f"Set-Cookie: {set_cookie}")})
    crawl(site.url(), header=("cookie: id=old; theme=dark",))
    assert [hit.headers["cookie"] for hit in site.hits] == ["id=old; theme=dark", expected]


def test_a_given_cookie_does_not_return_when_its_renewal_is_deleted(serve):
    renew, delete = redirect("/", "Set-Cookie: id=new"), redirect("/", "Set-Cookie: id=; Max-Age=0")
    site = serve({"/": in_turn(renew, delete, html(""))})
    crawl(site.url(), header=("Cookie: id=old",))
    assert sent(site, "/", "cookie") == ["id=old", "id=new", None]


def test_a_crawl_that_resumes_with_another_cookie_sends_it(serve):
    site = serve({"/": html("", "", "Set-Cookie: id=renewed")})
    [first] = crawl(site.url(), header=("Cookie: id=old",))
    crawl(site.url(), header=("Cookie: id=fresh",), cookies=first.download.cookies)
    assert sent(site, "/", "cookie") == ["id=old", "id=fresh"]


def test_a_requests_own_cookie_header_replaces_the_given_one(serve):
    site = serve({"/": redirect("/next", "Set-Cookie: jar=1")})
    crawl(Request(site.url()).replace(headers={"Cookie": "own=1"}), header=("Cookie: given=1",))
    assert sent(site, "/next", "cookie") == ["own=1; jar=1"]
