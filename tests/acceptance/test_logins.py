"""Logins, given cookies, Referer and forms in whole crawls."""

import pytest

from tests.support.crawling import sent
from tests.support.digest import behind_digest
from tests.support.programs import need
from tests.support.server import Reply, html, links, text


def test_digest_keeps_the_hosts_rate_and_opens_robots_txt(shell, serve):
    page = html("page", links("/a", "/b", "/c", "/private"))
    rules = text("User-agent: *\nDisallow: /private")
    site = serve({"*": behind_digest(lambda hit: rules if "robots" in hit.target else page, single_use=True)})
    items = shell.crawl(site.origin, "--auth", "ann:secret", "--rate", 4, "--host-concurrency", 1)
    assert (len(items), len(site.hits), site.hits_of("/private")) == (4, 10, [])
    # Ten requests have nine gaps. One is allowed for, in case the first request was slow to arrive.
    assert site.hits[-1].time - site.hits[0].time >= 8 / 4


def test_a_deleted_cookie_stays_deleted_and_referer_can_be_turned_off(shell, serve):
    site = serve({"/": html("", links("/next"), "Set-Cookie: id=; Max-Age=0", "Set-Cookie: visit=2")})
    shell.crawl(site.origin, "--header", "Cookie: id=1; visit=1; theme=dark", "--no-referer", "--serial")
    assert (sent(site, "/next", "cookie"), sent(site, "/next", "referer")) == (
        ["theme=dark; visit=2"],
        [None],
    )


def test_a_form_is_posted_once_and_a_reparse_retries_nothing(shell, serve):
    forms = "<form id=a method=post action=/order></form><form id=b method=post action=/search></form>"
    site = serve({"/": html("", forms), "/order": Reply(status=504), "/search": Reply(status=504)})
    spider = "def parse(page):\n    return [page.submit('#a'), page.submit('#b').replace(retries=1)]"
    shell.crawl(
        shell.write("shop.py", spider), site.origin, "--name", "shop", "--archive", "--retry-delay", 0, code=3
    )
    assert (len(site.hits_of("/order")), len(site.hits_of("/search"))) == (1, 2)
    shell.run("reparse", "shop", code=3)
    assert [record["attempts"] for record in shell.records("shop")] == [1, 1, 1]


@pytest.mark.parametrize("referer", [True, False])
def test_a_rendered_page_asks_as_a_plain_one_does(shell, serve, referer):
    need("chromium")
    site, other = serve(), serve({"/data": text("")})
    script = f"""<script type=module>
        await fetch("/logout"); await fetch("/data");
        await fetch("{other.url("/data")}", {{mode: "no-cors"}});
        location = "/end"</script>"""
    routes = {
        "/a%7Cb?q=1": html("", script),
        "/logout": Reply(type="text/plain", headers=["Set-Cookie: id=; Max-Age=0"]),
        "/data": text(""),
        "/end": html("", "<script>document.title = 'from ' + document.referrer</script>"),
    }
    site.routes["*"] = behind_digest(lambda hit: routes.get(hit.target, text("", 404)), single_use=True)
    flags = ["--auth", "ann:secret", "--header", "Cookie: id=1; theme=dark", "--render", "--serial"]
    [item] = shell.crawl(site.url("/a|b?q=1"), *flags, "--referer" if referer else "--no-referer")

    page = site.url("/a%7Cb?q=1") if referer else None
    assert item["title"] == (f"from {page}" if referer else "from")
    assert sent(site, "/logout", "cookie")[-1] == "id=1; theme=dark"
    for target in ("/data", "/end"):
        assert (sent(site, target, "cookie")[-1], sent(site, target, "referer")[-1]) == ("theme=dark", page)
    [hit] = other.hits_of("/data")
    assert hit.headers.get("referer") == (site.url("/") if referer else None)
    assert not {"cookie", "authorization"} & set(hit.headers)
