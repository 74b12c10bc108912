"""Sitemaps, cookies, pages' own rules and seed lists, in whole crawls."""

import gzip

from tests.support.server import Reply, ca_pem, html, in_turn, links, redirect, text


def urlset(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def xml(body):
    return Reply(body, type="application/xml")


def titles(outcome):
    return sorted(item["title"] for item in outcome.items)


def echo(hit):
    return html(hit.target)


def test_sitemaps_named_in_robots_txt_are_read_in_every_form_and_are_free(fleet, site):
    server = site({"*": echo})
    parts = ["/index.xml", "/a.xml.gz", "/moved.xml", "/feed", "/gone.xml"]
    server.routes |= {
        "/": html("home", links("/index.xml")),
        "/robots.txt": text("Sitemap: /index.xml\nUser-agent: *\nDisallow: /forbidden"),
        "/index.xml": xml(urlset(*map(server.url, parts), root="sitemapindex", entry="sitemap")),
        "/a.xml.gz": Reply(
            gzip.compress(urlset(server.url("/a"), server.url("/forbidden")).encode()), type=None
        ),
        "/moved.xml": redirect("/list.txt"),
        "/list.txt": text(f"{server.url('/b')}\r\nhttp://elsewhere.test/\r\n"),
        "/feed": Reply(f"<rss><channel><item><link>{server.url('/c')}</link></item></channel></rss>"),
        "/gone.xml": Reply(status=404),
    }
    outcome = fleet.crawl(server.url(), sitemaps=True, max_pages=6)
    assert titles(outcome) == ["/a", "/b", "/c", "home"]
    assert outcome.status.pages == 5, "the four, and the index as a link"
    assert outcome.status.reasons == {
        "done": {"sitemap": 4, "redirect": 1},
        "failed": {"http_404": 1},
        "skipped": {"robots": 1},
    }
    assert outcome.not_followed == {"out_of_scope": 1}


def test_the_usual_sitemap_is_tried_only_when_asked_for_and_its_absence_is_no_failure(fleet, site):
    mapped, plain = site({"/": html("home"), "/a": html("a")}), site({"/": html("home")})
    mapped.routes["/sitemap.xml"] = xml(urlset(mapped.url("/a")))
    assert titles(fleet.crawl(mapped.url())) == ["home"]
    assert titles(fleet.crawl(mapped.url(), sitemaps=True)) == ["a", "home"]
    status = fleet.crawl(plain.url(), sitemaps=True).status
    assert (status.failed, status.reasons["skipped"]) == (0, {"no_sitemap": 1})


def test_a_sitemap_of_the_protocols_full_size_can_be_a_seed(fleet, site):
    server = site({"*": echo})
    body = urlset(*(server.url(f"/{n}/".ljust(1000, "x")) for n in range(50_000))).encode()
    assert len(body) > 50_000_000
    server.routes["/map"] = xml(body)
    status = fleet.crawl(server.url("/map"), max_pages=3).status
    assert (status.discovered, status.items, status.queued) == (50_001, 3, 49_997)


def test_a_meta_refresh_keeps_its_page_and_a_cut_off_body_is_fetched_again(fleet, site):
    cut = in_turn(Reply("<title>par", length=900), html("whole"))
    server = site({"/": html("home", '<meta http-equiv="refresh" content="0; url=/next">'), "/next": cut})
    assert titles(fleet.crawl(server.url())) == ["home", "whole"]


def test_the_body_of_another_type_is_not_downloaded(fleet, site):
    radio = Reply(iter(lambda: b"\xff" * 1000, None), type="audio/mpeg")
    server = site({"/": html("home", links("/radio")), "/radio": radio})
    record = fleet.crawl(server.url()).record(server.url("/radio"))
    assert (record["outcome"], record["media_type"], record["size"]) == ("done", "audio/mpeg", None)


def test_cookies_reach_every_worker_but_no_other_crawl_host_or_path(fleet, site):
    other = site({"*": echo})
    pages = [f"/{n}" for n in range(30)]
    cookies = ["Set-Cookie: a=1", "Set-Cookie: b=2; Path=/b", "Set-Cookie: gone=3"]
    server = site(
        {
            "/": html("home", links("/forget"), *cookies),
            "/forget": html("forget", links(*pages, other.url("/other")), "Set-Cookie: gone=; Max-Age=0"),
            "*": echo,
        }
    )
    fleet.crawl(server.url(), other.url())
    assert {hit.headers.get("cookie") for hit in server.hits if hit.target in pages} == {"a=1"}
    assert {hit.headers.get("cookie") for hit in other.hits} == {None}
    fleet.crawl(server.url("/second-crawl"))
    assert "cookie" not in server.hits_of("/second-crawl")[0].headers


def test_a_crawl_can_start_with_a_cookie_file_and_a_login(fleet, site, tmp_path):
    server = site({"/": html("home")})
    (tmp_path / "cookies.txt").write_text(f"{server.address}\tFALSE\t/\tFALSE\t0\tsession\tabc\r\n")
    fleet.crawl(server.url(), cookies=tmp_path / "cookies.txt", auth="me:pw")
    headers = server.hits_of("/")[0].headers
    assert (headers["cookie"], headers["authorization"]) == ("session=abc", "Basic bWU6cHc=")


def test_a_saved_seed_list_is_crawled_and_its_bad_lines_are_named_together(shell, serve):
    secure, plain = serve({"/": html("secure")}, tls=True), serve({"/": html("plain"), "/full": html("full")})
    rows = [
        "Our shops",
        "",
        "name;address",
        f"A;{secure.host}",
        "B;htp://shop",
        f"C;{plain.url('/full')}",
        "D;",
    ]
    (shell.folder / "seeds.csv").write_text("\r\n".join([*rows, f"E;{plain.host}"]), encoding="utf-16")
    flags = ["--workers=1", "--rate=0", "--timeout=3", "--ca-bundle", shell.write("ca.pem", ca_pem())]
    done = shell.run("run", "--seeds", "seeds.csv", "-o", "items.jsonl", *flags)
    urls = {item["url"] for item in shell.read_items("items.jsonl")}
    assert urls == {secure.url(), plain.url(), plain.url("/full")}
    assert 'seeds.csv line 5: "htp://shop" is not an http(s) URL' in done.stderr
    assert "seeds.csv line 7" in done.stderr
