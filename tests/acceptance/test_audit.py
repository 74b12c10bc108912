from tests.support.commands import json_lines
from tests.support.server import Reply, html, links, redirect, text


def failures(shell, name):
    return {
        failure["url"]: (failure["reason"], [(one["url"], one["href"]) for one in failure["referrers"]])
        for failure in json_lines(shell.run("failed", name, "--json").stdout)
    }


def test_an_audit_finds_each_kind_of_fault_with_every_page_that_has_it(shell, serve):
    other = serve({"/fine": html("other", '<a href="/deeper"></a>')})
    home = f"""<link rel=stylesheet href=/site.css><script src=/gone.js></script>
        <img srcset="/ok.png 1x, /gone.png 2x">
        <a href=/a></a><a href=/dir/b></a><a href=/dead></a>
        <a href="/old#missing"></a><a href="/a#caf%C3%A9"></a>
        <a href="#top"></a><a href="{other.url("/fine#any")}"></a><a href="{other.url("/gone")}"></a>"""
    site = serve(
        {
            "/": html("Home", home),
            "/a": html("Same", '<h2 id="café"></h2><a href="dead#x"></a><a href="/moved"></a>'),
            "/dir/b": html("Same", '<a href="../dead"></a><a href="../a#missing"></a>'),
            "/old": redirect("/older"),
            "/older": redirect("/a"),
            "/moved": redirect("/dead"),
            "/alone": html("", '<a href="/alone"></a>'),
            "/site.css": Reply("@import 'more.css'; p { background: url(ok.png) }", type="text/css"),
            "/ok.png": Reply("picture", type="image/png"),
        }
    )
    site.routes["/sitemap.xml"] = text("\n".join(map(site.url, ("/", "/a", "/alone"))))
    done = shell.run(
        "run", site.url(), "--audit", "--name", "a", "--rate", 0, "--max-failed", 6, "--serial", code=3
    )
    assert "6 failed pages and 1 missing anchor is more than --max-failed 6" in done.stderr

    url = site.url
    dead = [(url("/"), "/dead"), (url("/a"), "/moved"), (url("/a"), "dead#x"), (url("/dir/b"), "../dead")]
    assert failures(shell, "a") == {
        url("/dead"): ("http_404", dead),
        url("/gone.js"): ("http_404", [(url("/"), "/gone.js")]),
        url("/gone.png"): ("http_404", [(url("/"), "/gone.png")]),
        url("/more.css"): ("http_404", [(url("/site.css"), "more.css")]),
        other.url("/gone"): ("http_404", [(url("/"), other.url("/gone"))]),
        url("/a#missing"): ("missing_anchor", [(url("/"), "/old#missing"), (url("/dir/b"), "../a#missing")]),
    }
    assert sorted(other.targets()) == ["/fine", "/gone", "/robots.txt"]

    report = shell.run("report", "a", "-o", "-").stdout
    sections = {part.partition('"')[0]: part for part in report.split('<section id="')}
    assert all(url(path) in sections["redirect-chains"] for path in ("/old", "/older", "/a"))
    assert all(url(path) in sections["duplicate-titles"] for path in ("/a", "/dir/b"))
    for name in ("missing-titles", "orphan-pages"):
        assert sections[name].count("<a ") == 1 and url("/alone") in sections[name]


def test_without_an_audit_the_referrers_are_the_first_one(fleet, site):
    server = site({"/": html("home", '<a href="/dead"></a><img src="/gone.png">')})
    fleet.finish(name := fleet.seed(server.url()))
    assert failures(fleet.shell, name) == {server.url("/dead"): ("http_404", [(server.url(), None)])}


def test_malformed_links_fail_an_audit_and_links_for_other_programs_do_not(shell, serve):
    home = links(
        "hhttps://a.test/", "http://a.test:PORT/", "http://", "htp://left.out/", "mailto:a@a.test", "/two"
    )
    site = serve({"/": html("Home", home), "/two": html("Two", links("http://", "app://x"))})
    flags = ("--audit", "--name", "a", "--rate", 0, "--max-failed", 2, "--exclude", "left.out", "--serial")

    done = shell.run("run", site.url(), *flags, code=3)

    assert "malformed links: 3" in done.stderr and "is more than --max-failed 2" in done.stderr
    assert failures(shell, "a") == {
        "hhttps://a.test/": ("malformed_link", [(site.url(), "hhttps://a.test/")]),
        "http://a.test:PORT/": ("malformed_link", [(site.url(), "http://a.test:PORT/")]),
        "http://": ("malformed_link", [(site.url(), "http://"), (site.url("/two"), "http://")]),
    }
    assert "hhttps://a.test/" in shell.run("report", "a", "-o", "-").stdout
    assert shell.run("failed", "a", "--host", "other.test").stdout == ""


def test_a_link_is_unchecked_and_not_broken_if_another_site_turns_the_crawler_away(shell, serve):
    refusals = {f"/{status}": Reply(status=status) for status in (401, 403, 999)}
    refusals["/challenge"] = Reply(status=503, headers=["cf-mitigated: challenge"])
    other = serve(
        {**refusals, "/429": Reply(status=429), "/500": Reply(status=500), "/later": Reply(status=999)}
    )
    closed = serve({"/robots.txt": Reply(status=999)})
    forbidding = serve({"/robots.txt": text("User-agent: *\nDisallow: /")})
    unchecked = [*map(other.url, [*refusals, "/429"]), closed.url(), forbidding.url()]
    site = serve(
        {
            "/": html("Home", links(*unchecked, other.url("/500"), "/own", "/to-gone", "/to-refusal")),
            "/own": Reply(status=403),
            "/to-gone": redirect(other.url("/gone")),
            "/to-refusal": redirect(other.url("/later")),
        }
    )
    flags = ("--audit", "--name", "a", "--rate", 0, "--retries", 1, "--retry-delay", 0.05, "--serial")

    done = shell.run("run", site.url(), *flags)

    assert failures(shell, "a") == {
        site.url("/own"): ("http_403", [(site.url(), "/own")]),
        other.url("/500"): ("http_500", [(site.url(), other.url("/500"))]),
        other.url("/gone"): ("http_404", [(site.url(), "/to-gone")]),
    }
    listed = json_lines(shell.run("failed", "a", "--json", "--reason", "unchecked").stdout)
    assert {one["url"]: one["referrer"] for one in listed} == dict.fromkeys(
        [*unchecked, other.url("/later")], site.url()
    )
    assert "unchecked links: 8" in done.stderr
    assert [other.targets().count(path) for path in (*refusals, "/429")] == [1, 1, 1, 1, 2]


def test_a_style_sheet_that_loads_too_many_files_fails_and_its_first_files_are_checked(shell, serve):
    css = Reply("a { b: url(1) url(2) url(1) url(3) }", type="text/css")
    site = serve({"/": html("Home", "<link rel=stylesheet href=a.css>"), "/a.css": css})

    shell.run("run", site.url(), "--audit", "--name", "a", "--rate", 0, "--max-links", 2, "--serial")

    assert {url: reason for url, (reason, _) in failures(shell, "a").items()} == {
        site.url("/a.css"): "too_many_links",
        site.url("/1"): "http_404",
        site.url("/2"): "http_404",
    }
