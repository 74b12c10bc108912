"""Firecrawl's protocol, field by field. test_clients.py has the real clients."""

import hmac
import json
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support import documents
from tests.support.programs import need
from tests.support.server import HANG, Reply, held, html, in_turn, links, redirect, text
from tests.support.sites import gaps, page_hits, tree
from tests.support.waiting import eventually

ARTICLE = html(
    "Tea",
    '<meta name=description content="About tea"><nav><a href="/menu">Menu</a></nav>'
    '<main><h1>Tea</h1><p>Boil the <a href="water">water</a>.</p>'
    '<p class=ad>Buy now</p><img src="/cup.png"></main>',
)
SHELL = html("App", "<div id=root></div><script>root.innerHTML = '<h1>Drawn by a script</h1>'</script>")


def sitemap(*urls):
    return Reply(
        f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>", type="application/xml"
    )


def paths(job, site):
    return sorted(one["metadata"]["url"].removeprefix(site.origin) for one in job["data"])


def test_a_scrape_gives_each_format_and_the_metadata(server, site):
    pages = site({"/old": redirect("/tea/"), "/tea/": ARTICLE})

    document = server.scrape(
        pages.url("/old"), formats=["markdown", {"type": "html"}, "rawHtml", "links", "images"]
    )

    assert document["markdown"].startswith(f"# Tea\n\nBoil the [water]({pages.url('/tea/water')}).")
    assert "Menu" not in document["markdown"] + document["html"]
    assert f'href="{pages.url("/tea/water")}"' in document["html"]
    assert document["rawHtml"] == ARTICLE.body
    assert document["links"] == [pages.url("/menu"), pages.url("/tea/water")]
    assert document["images"] == [pages.url("/cup.png")]
    assert document["metadata"] == {
        "title": "Tea",
        "description": "About tea",
        "sourceURL": pages.url("/old"),
        "url": pages.url("/tea/"),
        "statusCode": 200,
        "contentType": "text/html; charset=utf-8",
        "cacheState": "miss",
    }


@pytest.mark.parametrize(
    ("fields", "has", "lacks"),
    [
        ({"onlyMainContent": False}, "Menu", "About tea"),
        ({"excludeTags": ["body main .ad"]}, "Boil", "Buy now"),
        ({"includeTags": ["nav", ".ad"]}, "Menu", "Boil"),
        ({"includeTags": ["main"], "excludeTags": ["h1"]}, "Boil", "# Tea"),
    ],
)
def test_the_fields_choose_the_content(server, site, fields, has, lacks):
    markdown = server.scrape(site({"/": ARTICLE}).url(), **fields)["markdown"]
    assert has in markdown
    assert lacks not in markdown


def test_files_give_their_text_or_a_clear_error(server, site):
    picture = Reply(b"\x89PNG\r\n\x1a\n", type="image/png")
    pages = site(
        {"/a.pdf": Reply(documents.pdf(), type="application/pdf"), "/a.txt": text("a_b"), "/a.png": picture}
    )

    assert "|" in server.scrape(pages.url("/a.pdf"))["markdown"]
    assert b64decode(server.scrape(pages.url("/a.pdf"), parsers=[])["markdown"]).startswith(b"%PDF")
    assert server.scrape(pages.url("/a.txt"))["markdown"] == "a_b"
    assert "image/png" in server.refusal(422, "POST", "/v2/scrape", {"url": pages.url("/a.png")})


def test_a_page_that_only_refreshes_to_another_gives_that_ones_document(server, site):
    def stub(target):
        return html("Moved", f'<meta http-equiv=refresh content="0;url={target}">Redirecting')

    other = site({})
    pages = site(
        {
            "/old": stub("/tea"),
            "/tea": ARTICLE,
            "/a": stub("/b"),
            "/b": stub("/a"),
            "/away": stub(other.url()),
        }
    )
    expected = {pages.url("/old"): "Tea", pages.url("/a"): "Moved", pages.url("/away"): "Moved"}

    for found in (map(server.scrape, expected), server.job("/v2/batch/scrape", urls=[*expected])[0]["data"]):
        assert {one["metadata"]["sourceURL"]: one["metadata"]["title"] for one in found} == expected
    assert not other.hits


def test_a_document_that_lacks_what_was_asked_for_has_a_warning(server, site):
    pages = site(
        {"/": html("frame", '<iframe src="/data"></iframe>'), "/data": Reply("{}", type="application/json")}
    )

    assert "No text" in server.scrape(pages.url())["warning"]
    assert "no links" in server.scrape(pages.url("/data"), formats=["markdown", "links"])["warning"]
    job, path = server.job("/v2/crawl", url=pages.url())
    assert [one["markdown"] for one in job["data"]] == ["", "{}"]
    assert "already ended" in server.refusal(409, "DELETE", path)


def test_a_sites_error_is_a_document_and_its_silence_a_timeout(server, site):
    pages = site({"/slow": HANG})

    assert (
        server.scrape(pages.url("/gone"))["metadata"].items()
        >= {"statusCode": 404, "error": "Not Found"}.items()
    )
    server.refusal(408, "POST", "/v2/scrape", {"url": pages.url("/slow"), "timeout": 200})


def test_a_scrape_obeys_robots_txt_and_its_crawl_delay(server, site):
    pages = site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private\nCrawl-delay: 0.3"),
            "/a": redirect("/private"),
            "*": ARTICLE,
        }
    )

    for path in ("/private", "/a"):
        assert "robots.txt" in server.refusal(403, "POST", "/v2/scrape", {"url": pages.url(path)})
    server.scrape(pages.url("/b"))

    assert pages.targets() == ["/robots.txt", "/a", "/b"]
    assert gaps(page_hits(pages))[0] > 0.25


def test_a_robots_txt_that_fails_forbids_the_page(server, site):
    pages = site({"/robots.txt": in_turn(Reply(status=500), text("")), "/": ARTICLE})
    assert "robots.txt" in server.refusal(422, "POST", "/v2/scrape", {"url": pages.url()})
    assert server.scrape(pages.url())["markdown"]


def test_a_url_without_a_scheme_falls_back_to_http(server, site):
    pages = site({"/": ARTICLE})
    metadata = server.scrape(pages.host)["metadata"]
    assert (metadata["sourceURL"], metadata["url"]) == (pages.host, pages.url())


def test_max_age_is_answered_from_the_archive_of_scrapes_and_jobs(server, site):
    pages = site({"/": in_turn(html("first"), html("second")), "/crawled": ARTICLE})
    server.scrape(pages.url())
    server.job("/v2/batch/scrape", urls=[pages.url("/crawled")])

    assert server.scrape(pages.url())["metadata"].items() >= {"title": "first", "cacheState": "hit"}.items()
    assert server.scrape(pages.url("/crawled"), formats=["links"])["metadata"]["cacheState"] == "hit"
    assert server.scrape(pages.url(), maxAge=0)["metadata"]["title"] == "second"
    assert server.scrape(pages.url())["metadata"]["title"] == "second"
    assert pages.targets() == ["/robots.txt", "/", "/crawled", "/"]


def test_a_page_that_was_fetched_with_a_login_is_never_cached(server, site):
    pages = site(
        {"*": lambda hit: html("member" if {"cookie", "authorization"} & {*hit.headers} else "visitor")}
    )
    login = {"headers": {"Cookie": "id=1"}}

    assert server.scrape(pages.url("/a"), **login)["metadata"]["title"] == "member"
    assert server.scrape(f"http://ann:pw@{pages.host}/b")["metadata"]["sourceURL"] == pages.url("/b")
    server.job("/v2/batch/scrape", urls=[pages.url("/c")], **login)
    server.scrape(pages.url("/d"), storeInCache=False)

    for path in "abcd":
        metadata = server.scrape(pages.url(f"/{path}"))["metadata"]
        assert (metadata["title"], metadata["cacheState"]) == ("visitor", "miss")
    assert server.scrape(pages.url("/a"), **login)["metadata"]["title"] == "member"


def test_a_page_that_a_job_fetched_with_a_sites_cookie_is_not_cached(server, site):
    home = html("home", links("/price"), "Set-Cookie: currency=JPY")
    pages = site({"/": home, "/price": lambda hit: html(hit.headers.get("cookie", "no cookie"))})

    job, _ = server.job("/v2/crawl", url=pages.url())

    assert job["data"][1]["metadata"]["title"] == "currency=JPY"
    assert server.scrape(pages.url("/price"))["metadata"]["title"] == "no cookie"


def test_a_scrape_does_not_wait_behind_a_crawl_of_its_host(server, site):
    pages = site(tree(2000, fan=2000))
    name = server.post("/api/crawls", {"urls": [pages.url()], "options": {"rate": 4}})["name"]
    eventually(lambda: server.get(f"/api/crawls/{name}")["queued"] > 1000)

    before = len(pages.hits)
    assert server.scrape(pages.url("/1999"))["metadata"]["title"] == "1999"

    assert len(pages.hits) - before < 50
    server.call("DELETE", f"/api/crawls/{name}")


def test_scrapes_keep_to_the_hosts_connections_beside_a_crawl_that_has_more(server, site):
    release = threading.Event()
    slow = [f"/slow/{number}" for number in range(6)]
    quick = [f"/quick/{number}" for number in range(8)]
    pages = site({"/": html("home", links(*quick, *slow)), "*": replace(html("leaf"), delay=0.1)})
    pages.routes |= dict.fromkeys(slow, held(release, html("leaf")))
    server.post("/api/crawls", {"urls": [pages.url()], "options": {"host_concurrency": 20}})
    eventually(lambda: all(map(pages.hits_of, slow + quick)))
    eventually(
        lambda: server.scrape(pages.url("/first"), maxAge=0) and pages.hits[-1].at_once == len(slow) + 1
    )
    earlier = len(pages.hits)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(server.scrape, (pages.url(f"/{number}") for number in range(12))))
    release.set()

    assert max(hit.at_once for hit in pages.hits[earlier:]) <= len(slow) + 4


def test_a_shell_is_rendered_without_being_asked(server, site):
    need("chromium")
    pages = site({"/": ARTICLE, "/app": SHELL})

    assert server.scrape(pages.url("/app"))["markdown"] == "# Drawn by a script"
    server.scrape(pages.url())

    assert len(pages.hits_of("/")) == 1


@pytest.mark.long
def test_actions_are_taken_in_a_scrape_and_on_each_page_of_a_crawl(server, site):
    need("chromium")
    form = '<input id=box><button onclick="out.textContent = box.value">Go</button><p id=out>'
    pages = site({"/": html("a", form + "</p>" + links("/b")), "/b": html("b", form)})
    steps = [
        {"type": "click", "selector": "input"},
        {"type": "write", "text": "typed"},
        {"type": "click", "selector": "button"},
    ]
    fields = {"actions": steps, "waitFor": 10, "onlyMainContent": False}

    document = server.scrape(pages.url(), formats=["markdown", "screenshot"], **fields)
    job, _ = server.job("/v2/crawl", url=pages.url(), scrapeOptions=fields)

    assert b64decode(document["screenshot"].removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert ["typed" in one["markdown"] for one in (document, *job["data"])] == [True] * 3


@pytest.mark.parametrize(
    "fields",
    [
        {"formats": [{"type": "json", "prompt": "the price"}]},
        {"formats": ["summary"]},
        {"mobile": True},
        {"proxy": "stealth"},
        {"proxy": "http://127.0.0.1:9"},
        {"location": {"country": "DE"}},
        {"zeroDataRetention": True},
        {"actions": [{"type": "executeJavascript", "script": "1"}]},
        {"parsers": [{"type": "pdf", "maxPages": 1}]},
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused_on_every_route(server, fields):
    url = "http://127.0.0.1:9/"
    bodies = {
        "scrape": {"url": url} | fields,
        "batch/scrape": {"urls": [url]} | fields,
        "crawl": {"url": url, "scrapeOptions": fields},
    }
    for route, body in bodies.items():
        assert "does not support" in server.refusal(400, "POST", f"/v2/{route}", body)


def test_a_bad_certificate_is_refused_whatever_the_client_sends(server, site):
    body = {"url": site({"/": ARTICLE}, tls=True).url(), "skipTlsVerification": True}
    assert "tls" in server.refusal(422, "POST", "/v2/scrape", body)


@pytest.fixture
def manual(site):
    other = site({"/": html("other", links("/deeper")), "/deeper": html("deeper")})
    hrefs = "a", "index.html", "private/b", "/blog", "/docs-old", "a?x=1", other.url()
    pages = site(
        {
            "/docs": redirect("/docs/"),
            "/docs/": html("docs", links(*hrefs)),
            "/docs/a": html("a", links("deep")),
            "/docs/a?x=1": html("a again"),
            "/moved": redirect("/docs/"),
            "/robots.txt": text(""),
            "*": lambda hit: html(hit.target),
        }
    )
    pages.routes["/docs/index.html"] = pages.routes["/docs/"]
    pages.routes["/sitemap.xml"] = sitemap(pages.url("/docs/listed"), pages.url("/shop"))
    pages.other = other
    return pages


ALL = ["/docs/", "/docs/a", "/docs/a?x=1", "/docs/deep", "/docs/listed", "/docs/private/b"]


@pytest.mark.parametrize(
    ("fields", "more", "fewer"),
    [
        ({}, [], []),
        ({"crawlEntireDomain": True}, ["/blog", "/docs-old", "/shop"], []),
        ({"excludePaths": ["^/docs/private"], "sitemap": "skip"}, [], ["/docs/private/b", "/docs/listed"]),
        ({"includePaths": ["/a$"], "ignoreQueryParameters": True}, [], ALL[2:]),
        ({"maxDiscoveryDepth": 1, "deduplicateSimilarURLs": False}, ["/docs/index.html"], ["/docs/deep"]),
        ({"maxDiscoveryDepth": 0}, [], [*ALL[1:4], ALL[5]]),
        ({"sitemap": "only"}, [], [*ALL[1:4], ALL[5]]),
    ],
)
def test_a_crawl_keeps_to_its_scope(server, manual, fields, more, fewer):
    job, _ = server.job("/v2/crawl", url=manual.url("/docs"), **fields)

    assert paths(job, manual) == sorted({*ALL, *more} - {*fewer})
    assert (job["status"], job["completed"], job["total"]) == (
        "completed",
        len(job["data"]),
        len(job["data"]),
    )
    assert job["data"][0]["metadata"]["sourceURL"] == manual.url("/docs")


def test_a_crawl_goes_on_below_where_its_seed_has_moved_and_one_step_to_other_sites(server, manual):
    job, _ = server.job("/v2/crawl", url=manual.url("/moved"), sitemap="skip", allowExternalLinks=True)
    assert paths(job, manual) == sorted({*ALL, manual.other.url()} - {"/docs/listed"})


def test_a_limit_completes_the_job_and_its_documents_are_paged(server, site):
    job, path = server.job("/v2/crawl", url=site(tree(50)).url(), limit=7)
    assert (job["status"], len(job["data"]), "next" in job) == ("completed", 7, False)

    page = server.get(path, limit=3, skip=1)
    rest = server.get(page["next"].removeprefix(server.origin))
    assert (page["data"] + rest["data"], "next" in rest) == (job["data"][1:], False)


def test_a_batch_gives_a_document_for_each_url_and_lists_what_went_wrong(server, site):
    routes = {"/robots.txt": text("User-agent: *\nDisallow: /private"), "/a": redirect("/b"), "/b": ARTICLE}
    pages = site(routes | {"/picture": Reply(b"\x89PNG", type="image/png")})
    urls = [pages.url(path) for path in ("/a", "/b", "/b", "/gone", "/private", "/picture")]
    assert "not an http" in server.refusal(
        400, "POST", "/v2/batch/scrape", {"urls": [*urls, "ftp://x"], "ignoreInvalidURLs": False}
    )

    started = server.post("/v2/batch/scrape", {"urls": [*urls, "ftp://x"]})
    job = server.wait_for_job(path := started["url"].removeprefix(server.origin))

    assert started["invalidURLs"] == ["ftp://x"]
    statuses = sorted((one["metadata"]["sourceURL"], one["metadata"]["statusCode"]) for one in job["data"])
    assert statuses == [(urls[0], 200), (urls[1], 200), (urls[3], 404)]
    assert "1 page failed" in job["warning"]
    errors = server.get(f"{path}/errors")
    assert ([one["url"] for one in errors["errors"]], errors["robotsBlocked"]) == ([urls[5]], [urls[4]])


def test_a_job_that_gets_no_page_has_failed_and_says_why(server, site):
    job, _ = server.job("/v2/crawl", url=site({}).url())
    assert job["status"] == "failed"
    assert "http_404" in job["error"]


def test_a_running_crawl_is_listed_and_can_be_cancelled(server, site):
    release = threading.Event()
    pages = site({"/": html("home", links("/a")), "/a": held(release, html("a", links("/b")))})
    id = server.post("/v2/crawl", {"url": pages.url()})["id"]
    job = eventually(lambda: (job := server.get(f"/v2/crawl/{id}"))["data"] and job)

    assert (job["status"], "next" in job) == ("scraping", False)
    assert {"id": id, "teamId": "operator", "url": pages.url()} in server.get("/v2/crawl/active")["crawls"]
    assert server.call("DELETE", f"/v2/crawl/{id}")["status"] == "cancelled"
    release.set()
    assert server.get(f"/v2/crawl/{id}")["status"] == "cancelled"
    server.refusal(404, "GET", "/v2/crawl/unknown")


def test_a_batch_with_an_idempotency_key_starts_once(server, site):
    body, headers = {"urls": [site(tree(1)).url()]}, {"x-idempotency-key": "once"}
    ids = [server.post("/v2/batch/scrape", body, headers=given)["id"] for given in (headers, headers, {}, {})]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_a_webhook_gets_each_event_signed_and_in_order_despite_a_failure(server, site):
    hooks = site({"/hook": in_turn(text("ok"), Reply(status=500), text("ok"))})
    webhook = {"url": hooks.url("/hook"), "headers": {"X-Team": "tea"}, "metadata": {"order": 17}}

    job, path = server.job("/v2/crawl", url=site(tree(2)).url(), webhook=webhook)

    eventually(lambda: len(hooks.hits) == 5)
    events = [json.loads(hit.body) for hit in hooks.hits]
    assert [one["type"] for one in events] == ["crawl.started", *["crawl.page"] * 3, "crawl.completed"]
    assert [one["data"] for one in events] == [[], job["data"][:1], job["data"][:1], job["data"][1:], []]
    assert {(one["id"], one["metadata"]["order"], one["success"]) for one in events} == {
        (path[10:], 17, True)
    }
    secret = (server.shell.folder / ".crawlery/webhook-secret").read_text().strip().encode()
    for hit in hooks.hits:
        assert (
            hit.headers["x-firecrawl-signature"]
            == f"sha256={hmac.new(secret, hit.body, 'sha256').hexdigest()}"
        )
        assert hit.headers["x-team"] == "tea"


def test_a_webhook_with_too_long_a_url_is_refused_and_not_cut_short(server, site):
    url = site(tree(1)).url()
    assert "8000" in server.refusal(400, "POST", "/v2/crawl", {"url": url, "webhook": url + "x" * 8000})


@pytest.mark.parametrize("routes", [{}, {"/": Reply(b"\x89PNG", type="image/png")}])
def test_a_webhook_gets_only_the_events_that_it_asks_for(server, site, routes):
    hooks = site({"/": text("ok")})
    server.job("/v2/crawl", url=site(routes).url(), webhook={"url": hooks.url(), "events": ["failed"]})

    [event] = [json.loads(hit.body) for hit in eventually(lambda: hooks.hits)]
    assert (event["type"], event["success"], bool(event["error"])) == ("crawl.failed", False, True)


def test_a_map_lists_the_sitemaps_and_the_links_below_its_url(server, manual):
    def mapped(**fields):
        found = server.post("/v2/map", {"url": manual.url("/docs")} | fields)
        return sorted(one["url"].removeprefix(manual.origin) for one in found["links"]), found.get("warning")

    linked = ["/docs/", "/docs/a", "/docs/index.html", "/docs/private/b"]
    assert mapped() == (sorted([*linked, "/docs/listed"]), None)
    assert mapped(sitemap="only") == (["/docs/listed"], None)
    assert mapped(sitemap="skip") == (sorted([*linked, "/docs/deep"]), None)
    assert mapped(search="Private things") == (["/docs/private/b"], None)
    assert "limit of 2" in mapped(limit=2)[1]
