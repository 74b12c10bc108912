"""A site that sets a cookie on every page must not push a login out of the jar."""

from dataclasses import replace
from hashlib import sha256

import pytest
from urllib3 import HTTPHeaderDict

from crawler.frontier.redis.feedback import cookie_changes
from crawler.http.cookie_jar import update_jar
from crawler.http.cookies import MAX_PER_SITE, received_cookies
from crawler.model.cookie import Cookie
from crawler.model.download import Response
from tests.support.programs import need
from tests.support.server import html, links, redirect

NOW = 1_700_000_000.0
SITE = "www.example.com"


def word(number):
    return "".join(chr(ord("a") + byte % 26) for byte in sha256(b"%d" % number).digest()[:8])


PAGE_COOKIES = {
    "one name on many paths": lambda n: Cookie("seen", "1", SITE, f"/item/{n}"),
    "numbered names": lambda n: Cookie(f"viewed_{n}", "1", SITE),
    "names from titles": lambda n: Cookie(f"viewed_{word(n)}", "1", SITE),
    "random names": lambda n: Cookie(word(n), word(-n), SITE),
    "guarded tokens": lambda n: Cookie(f"session_{n}", word(n), SITE, secure=True, http_only=True),
    "the login's name on many paths": lambda n: Cookie("session", "guest", SITE, f"/item/{n}"),
    "many subdomains": lambda n: Cookie("session", "guest", f"shop{n}.example.com"),
    "several kinds": lambda n: Cookie(f"{'abc'[n % 3]}_{n}", "1", SITE, "/" if n % 2 else f"/{n}"),
    "markers": lambda n: Cookie("seen", "1", SITE, f"/item/{n}", is_marker=True),
}


@pytest.mark.parametrize("page_cookie", PAGE_COOKIES.values(), ids=PAGE_COOKIES)
@pytest.mark.parametrize("path", ["/", "/members"])
@pytest.mark.parametrize("logs_in_after", [0, 200])
def test_a_login_outlives_the_cookies_of_pages(page_cookie, path, logs_in_after):
    jar, login = {}, Cookie("session", "k7", SITE, path)
    for number in range(450):
        new = [login] * (number == logs_in_after) + [page_cookie(number)]
        update_jar(jar, [replace(cookie, created=NOW + number) for cookie in new], NOW)
        assert page_cookie(number).key in jar
    assert login.key in jar and len(jar) == MAX_PER_SITE


def test_an_early_login_that_looks_like_the_rest_stays_though_the_site_renews_it():
    jar = {}
    for number in range(450):
        names = [word(0)] * (number in (0, 100)) + [word(number + 1)]
        update_jar(jar, [Cookie(name, "1", SITE, created=NOW + number) for name in names], NOW)
    assert Cookie(word(0), "1", SITE).key in jar


@pytest.mark.parametrize("position", [0, 250, 500])
def test_a_login_is_kept_from_a_response_that_sets_too_many_cookies(position):
    lines = [f"viewed_{number}=1" for number in range(500)]
    lines.insert(position, "login=k7")
    headers = HTTPHeaderDict([("Set-Cookie", line) for line in lines])
    new = received_cookies(Response(f"https://{SITE}/", 200, headers, b"", ""), NOW)
    stored = [Cookie.from_json(text).name for _, _, text in cookie_changes(new, []) if text]
    assert "login" in stored and len(stored) == MAX_PER_SITE


def test_expired_cookies_go_first_and_each_site_has_its_own_limit():
    cookies = [Cookie(f"c{n}", "", site) for n in range(MAX_PER_SITE) for site in (SITE, "example.org")]
    jar = {cookie.key: cookie for cookie in [*cookies[1:], Cookie("gone", "", SITE, expires=1)]}
    update_jar(jar, cookies[:1], NOW)
    assert set(jar.values()) == set(cookies)


FORM_SPIDER = """
def on_session(session):
    session.submit(session.get("SITE/login"), "form")

def parse(page):
    yield {"title": page.text("title")}
    yield from map(page.follow, page.links())
"""


def members_site(serve, pages, cookies_per_page):
    """Each page links to the next, so that the cookies of one are stored before the next is fetched."""

    def item(hit):
        number = int(hit.target.strip("/") or 0)
        title = "member" if "login=k7" in hit.headers.get("cookie", "") else "guest"
        cookies = (f"Set-Cookie: v{number}_{n}=1; Path=/" for n in range(cookies_per_page))
        return html(title, links(f"/{number + 1}") * (number + 1 < pages), *cookies)

    form = html("login", "<form method=post action=/in></form>")
    routes = {"/login": form, "/in": redirect("/welcome", "Set-Cookie: login=k7"), "/welcome": html("hi")}
    return serve(routes | {"/robots.txt": html("none"), "*": item})


@pytest.mark.parametrize("how", ["a file", "a form", pytest.param("a browser", marks=pytest.mark.long)])
def test_a_crawl_stays_logged_in_on_a_site_that_fills_the_jar(serve, shell, tmp_path, how):
    site = members_site(serve, pages=25, cookies_per_page=20)
    (cookies := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tlogin\tk7\n")
    (spider := tmp_path / "members.py").write_text(FORM_SPIDER.replace("SITE", site.origin))
    arguments = [spider] if how == "a form" else ["--cookies", cookies]
    if how == "a browser":
        need("chromium")
        arguments.append("--render")
    items = shell.crawl(site.url(), *arguments)
    assert [item["title"] for item in items] == ["member"] * 25
