from tests.support.commands import json_lines
from tests.support.server import Reply, html, redirect, text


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
