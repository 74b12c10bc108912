"""Where a site can steer a crawl, and where a user's secrets can go.

Every server here is on loopback. One that is no seed stands for a private address that a site points to.
"""

import csv
import json
from base64 import b64decode, b64encode

from tests.support.chains import issue, sending, trusted_root
from tests.support.commands import json_lines
from tests.support.server import Reply, ca_pem, html, links, redirect, text

SECRET = "hunter2"
BASIC = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()


def test_no_link_redirect_sitemap_or_name_leads_to_a_private_address_unless_allowed(fleet, site, serve):
    inner, named = site({"*": html("inner")}), serve({"*": html("named")})
    by_name = f"http://localhost:{named.port}/name"
    listed = f"<urlset><url><loc>{inner.url('/listed')}</loc></url></urlset>"
    outer = site(
        {
            "/": html(
                "home", links(inner.url("/link"), "/moved", by_name, "file:///etc/passwd", "ftp://x.test/")
            ),
            "/moved": redirect(inner.url("/redirect")),
            "/seed": redirect(inner.url("/")),
            "/sitemap.xml": Reply(listed, type="text/xml"),
        }
    )
    options = {"allow_domain": [inner.address, "localhost"], "sitemaps": True}
    wanted = {inner.url(target) for target in ("/", "/link", "/redirect", "/listed")} | {by_name}
    for ignore_robots in (False, True):
        outcome = fleet.crawl(outer.url(), outer.url("/seed"), ignore_robots=ignore_robots, **options)
        # Without robots.txt to ask, the crawl goes straight to the usual place of a sitemap.
        guessed = {inner.url("/sitemap.xml")} if ignore_robots else set()
        assert {r["url"] for r in outcome.records if r["reason"] == "private_address"} == wanted | guessed
        assert inner.connections == named.connections == 0

    outcome = fleet.crawl(outer.url(), outer.url("/seed"), allow_private=True, **options)
    assert {item["url"] for item in outcome.items} == wanted | {outer.url()}


def test_a_redirect_of_robots_txt_is_guarded_too(fleet, site):
    inner = site({"*": text("")})
    outcome = fleet.crawl(site({"/robots.txt": redirect(inner.url("/robots.txt")), "/": html("home")}).url())
    assert (outcome.status.reasons["failed"], inner.connections) == ({"private_address": 1}, 0)


def test_a_redirect_to_another_scheme_fails_by_name(fleet, site):
    outcome = fleet.crawl(site({"/": redirect("file:///etc/passwd")}).url())
    assert outcome.status.reasons["failed"] == {"bad_redirect": 1}


def test_tls_is_verified_and_a_private_authority_travels_with_the_crawl(fleet, site, tmp_path):
    server = site({"/": html("home")}, tls=True)
    assert fleet.crawl(server.url()).status.reasons["failed"] == {"tls": 1}
    assert server.hits == []

    (bundle := tmp_path / "ca.pem").write_text(ca_pem())
    name = fleet.seed(server.url(), ca_bundle=bundle)
    bundle.unlink()
    assert [item["title"] for item in fleet.finish(name).items] == ["home"]


def test_workers_fetch_a_missing_intermediate_and_the_summary_names_an_unverified_host(shell, serve):
    middle = issue("middle", trusted_root())
    store = serve({"/middle": Reply(middle.der)})
    own = issue("site", middle, store.url("/middle"), address=store.address)
    incomplete = serve({"/": html("incomplete")}, tls=sending(own))
    stranger = serve({"/": html("stranger")}, tls=sending(issue("stranger")))
    seeds = [incomplete.url(), stranger.url(), f"https://localhost:{stranger.port}/"]
    flags = ["--ca-bundle", shell.write("ca.pem", ca_pem()), "--no-verify", "localhost", "--workers=1"]
    ended = shell.run("run", *seeds, *flags, "-o", "-")
    assert sorted(item["url"] for item in json_lines(ended.stdout)) == [seeds[0], seeds[2]]
    assert "Certificates were not verified for: localhost" in ended.stderr and "Warning" not in ended.stderr


def test_credentials_go_to_the_seeds_origin_and_show_nowhere_else(shell, serve):
    other = serve({"*": html("other")})
    own = serve(
        {
            "/": html(
                "home", links(other.url("/link"), "/moved", "/broken"), f"Set-Cookie: a={SECRET}; Path=/m"
            ),
            "/moved": redirect(other.url("/redirect")),
            "/broken": Reply(status=500),
        }
    )
    (shell.folder / ".netrc").write_text("default login netrc password netrc\n")
    shell.environment["HOME"] = str(shell.folder)
    seed = own.url().replace("://", f"://me:{SECRET}@")
    flags = ["--header", f"X-Key: {SECRET}", "--header", "Accept-Language: pt", "--allow-domain", "127.0.0.1"]
    flags += [
        "--name=secret",
        "--workers=1",
        "--rate=0",
        "--retries=1",
        "--retry-delay=0.01",
        "--log-level=debug",
    ]
    run = shell.run("run", seed, "-o", "-", *flags)

    assert {(hit.headers["authorization"], hit.headers["x-key"]) for hit in own.hits} == {(BASIC, SECRET)}
    assert sorted(other.targets()) == ["/link", "/redirect", "/robots.txt"]
    for hit in other.hits:
        assert not {"authorization", "x-key", "cookie"} & hit.headers.keys()
        assert hit.headers["accept-language"] == "pt"
    assert "will be retried" in run.stderr
    asked = [("export", "secret", "--pages"), ("failed", "secret", "--json"), ("status", "secret", "--json")]
    for done in (run, *(shell.run(*words) for words in asked)):
        assert done.stdout
        assert SECRET not in done.stdout + done.stderr
        assert BASIC not in done.stdout + done.stderr


def test_a_requests_own_headers_and_body_stay_out_of_the_broker_and_the_exports(idle_fleet, site):
    server = site({"/": Reply(status=403)})
    spider = f"""
        from crawler import Request
        start = [Request("{server.url()}").replace(headers={{"X-Key": "{SECRET}"}}, body="{SECRET}")]
        def parse(page): ...
    """
    name = idle_fleet.seed(idle_fleet.shell.write("post.py", spider), scheduler="simple")
    (message,) = idle_fleet.cluster.redis.command("LRANGE", "crawlery.fetch", 0, -1)
    seen_in_flower = message + b64decode(json.loads(message)["body"])
    assert server.url().encode() in seen_in_flower
    idle_fleet.start_workers(1)
    records = json.dumps(idle_fleet.finish(name).records).encode()
    assert server.hits_of("/")[0].body == SECRET.encode()
    for secret in (SECRET.encode(), b64encode(SECRET.encode())):
        assert secret not in seen_in_flower + records


def test_text_from_a_page_stays_text_in_the_terminal_and_in_csv(fleet, site):
    nasty = "=1+1 \x1b[2J [bold]x'); DROP TABLE items; --"
    spider = """
        def parse(page):
            yield {"title": page.text("title")}
            yield page.follow("/again", complain)

        def complain(page):
            raise ValueError(page.text("title"))
    """
    name = fleet.seed(fleet.shell.write("nasty.py", spider), site({"*": html(nasty)}).url())
    assert fleet.finish(name).items == [{"title": nasty}]
    for said in (fleet.shell.run("failed", name).stdout, fleet.shell.run("wait", name).stderr):
        assert "\\x1b[2J [bold]x" in said
        assert "\x1b" not in said
    fleet.shell.run("export", name, "-o", "nasty.csv")
    with (fleet.shell.folder / "nasty.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [["title"], ["'" + nasty]]
