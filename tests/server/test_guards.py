"""What no caller can do, on a server without --allow-private.

All runs in a network of its own. There, loopback also has an address that counts as public.
"""

import json

import pytest

from tests.support.agents import agent_over_http
from tests.support.namespaces import Machine
from tests.support.programs import need
from tests.support.receivers import SECRET
from tests.support.server import Reply, html, links, redirect, text
from tests.support.serving import served
from tests.support.sites import tree
from tests.support.waiting import eventually

PUBLIC = "192.175.48.77"
TITLE = 'pages.home.fields.title = "title"\n'
# A page on which these two take years.
COSTLY_PAGE = html("a" * 60 + "!", "<div>" * 200 + "<p>x")
COSTLY_REGEX, COSTLY_SELECTOR = "(a+)+$", "span " + "div " * 12 + "p, " + ":has(" * 6 + "div b" + ")" * 6


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "netrc").write_text("default login server password from-netrc")
    variables = {
        "NETRC": str(folder / "netrc"),
        "CRAWLERY_AUTH": "server:from-variable",
        "TOKEN": "from-variable",
    }
    with Machine() as machine, machine.entered():
        machine.ip(f"address add {PUBLIC}/32 dev lo")
        with served(folder, "--rate", 200, **variables) as running:
            yield running


@pytest.fixture
def public(server, serve):
    return lambda routes: serve(routes, address=PUBLIC)


@pytest.fixture
def private(server, serve):
    """No test may get a single connection to this site."""
    site = serve({"*": html("private")})
    yield site
    assert site.connections == 0


def test_a_private_seed_is_refused_on_every_route_and_in_every_spelling(server, private):
    for host in ("127.0.0.1", "localhost", "0x7f.1", "2130706433", "[::ffff:127.0.0.1]", "0.0.0.0"):
        url = f"http://{host}:{private.port}/"
        for path in ("/v2/scrape", "/v2/map", "/v2/crawl", "/api/parse"):
            assert "--allow-private" in server.refusal(403, "POST", path, {"url": url})
        for path in ("/api/crawls", "/api/learn"):
            server.refusal(403, "POST", path, {"urls": [url]})
        server.refusal(403, "POST", "/api/crawls", {"spec": f'start = ["{url}"]\n{TITLE}'})
        assert "--allow-private" in server.refusal(400, "POST", "/v2/batch/scrape", {"urls": [url]})
    with agent_over_http(server) as agent:
        assert "--allow-private" in agent.refusal("read_page", url=private.url())


def test_no_redirect_link_or_sitemap_leads_to_a_private_address(server, public, private):
    robots = text(f"Sitemap: {private.url('/sitemap.xml')}")
    site = public(
        {
            "/robots.txt": robots,
            "/": html("home", links("/away", private.url())),
            "/away": redirect(private.url()),
        }
    )

    server.refusal(403, "POST", "/v2/scrape", {"url": site.url("/away")})
    server.refusal(403, "POST", "/v2/scrape", {"url": public({"/robots.txt": redirect(private.url())}).url()})
    assert "could not be read" in server.post("/v2/map", {"url": site.url()})["warning"]
    job, path = server.job("/v2/crawl", url=site.url(), allowExternalLinks=True)

    assert [document["metadata"]["title"] for document in job["data"]] == ["home"]
    assert {error["code"] for error in server.get(f"{path}/errors")["errors"]} == {"private_address"}


def test_the_browser_reaches_no_private_address_and_no_file(server, public, private):
    need("chromium")
    page = f"""<iframe src="{private.url()}"></iframe><iframe src="file:///etc/passwd"></iframe><script>
        new WebSocket("ws://{private.host}/");
        Promise.any([fetch("{private.url()}"), fetch("file:///etc/passwd")])
            .catch(() => document.body.append("Refused"))
    </script>"""
    site = public({"/": html("app", f"<body>{page}")})

    job, _ = server.job("/v2/batch/scrape", urls=[site.url()], waitFor=1)

    assert [document["markdown"] for document in (server.scrape(site.url(), waitFor=1), *job["data"])] == [
        "Refused"
    ] * 2


def test_no_webhook_or_output_reaches_a_private_address(server, public, private):
    site = public(tree(1) | {"/hook": redirect(private.url(), status=307)})
    server.refusal(403, "POST", "/v2/crawl", {"url": site.url(), "webhook": private.url()})

    for output, cause in (
        (private.url(), "--allow-private"),
        (site.url("/hook"), "status 307"),
        (f"postgresql://ann:pw@localhost:{private.port}/shop?table=t", "--allow-private"),
        (f"postgresql://ann:pw@{PUBLIC}:{private.port}/shop?table=t&hostaddr=127.0.0.1", "no other settings"),
        (f"postgresql://ann:pw@{PUBLIC},127.0.0.1:{private.port}/shop?table=t", "must look like"),
        (f"s3://id:pw@bucket/a.csv?endpoint={private.origin}", "--allow-private"),
        (f"s3://id:pw@bucket/a.csv?region=x@{private.host}/", "region"),
    ):
        response = server.request("POST", "/api/crawls", {"urls": [site.url()], "outputs": [output]})
        assert response.status_code in (400, 403)
        assert cause in response.json()["error"]


@pytest.mark.parametrize(
    "given",
    [
        *(
            {"options": {name: value}}
            for name, value in {
                "allow_private": True,
                "untrusted": False,
                "cookies": "/etc/passwd",
                "ca_bundle": "/etc/passwd",
                "proxy": "http://127.0.0.1:1",
                "parse_timeout": 1000,
                "max_body_mb": 400,
                "store": "other.sqlite",
            }.items()
        ),
        {"spec": f"options.allow-private = true\n{TITLE}"},
        {"spec": f"options.cookies = '/etc/passwd'\n{TITLE}"},
        {"urls": ["file:///etc/passwd"]},
        {"urls": ["/etc/passwd"]},
        {"seeds": "/etc/passwd"},
        {"spider": "scrapy:shop"},
        {"outputs": ["items.csv"]},
        {"outputs": ["sqlite:///items.db?table=t"]},
        {"outputs": [f"postgresql://{PUBLIC}/shop?table=t"]},
        {"outputs": [f"postgresql://a:b@{PUBLIC}/shop?table=t&passfile=netrc"]},
        {"outputs": ["s3://bucket/items.csv"]},
        {"outputs": [f"http://{PUBLIC}/${{TOKEN}}"]},
        {"notify": ["syslog://"]},
        {"notify": [f"json://{PUBLIC}/${{TOKEN}}"]},
        {"notify": ["msteams://team/a/b/c?template=/etc/passwd"]},
    ],
    ids=json.dumps,
)
def test_even_the_operators_key_cannot_use_the_servers_files_secrets_or_settings(server, public, given):
    site = public(tree(1))
    assert server.request("POST", "/api/crawls", {"urls": [site.url()]} | given).status_code in (
        400,
        403,
        404,
    )
    assert not site.hits


def test_a_url_that_looks_like_a_file_is_never_read_or_run_as_one(server):
    server.shell.write("local.py", "open('has-run', 'w')")
    server.shell.write("page.html", "<title>local</title>")

    assert not server.request("POST", "/api/parse", {"url": "page.html", "options": {"timeout": 1}}).ok
    server.crawl(urls=["local.py"], options={"retries": 0, "timeout": 1})
    server.refusal(404, "POST", "/api/crawls", {"spider": "local.py"})

    assert not (server.shell.folder / "has-run").exists()


@pytest.mark.parametrize(
    "given",
    [
        {"outputs": [f"http://{PUBLIC}/"]},
        {"notify": [f"json://{PUBLIC}/"]},
        {"options": {"ignore_robots": True}},
        {"options": {"no_verify": PUBLIC}},
        {"options": {"rate": 0}},
        {"options": {"rate": 201}},
        {"options": {"rate": 0.001}},
        {"spec": f"options.host_concurrency = 5\n{TITLE}"},
    ],
    ids=json.dumps,
)
def test_a_further_key_sets_no_output_and_is_no_less_polite_than_the_server(server, given):
    server.refusal(403, "POST", "/api/crawls", {"urls": [f"http://{PUBLIC}/"]} | given, key=server.new_key())


def test_secrets_reach_their_site_and_never_come_out(server, public):
    site = public(
        {"/": html("home", links("/gone")), "/hook/hush-path": text("ok"), "/notice/hush": text("ok")}
    )
    seed, hook = f"http://ann:hush-seed@{site.host}/", f"http://bob:hush-hook@{site.host}/hook/hush-path"
    definition = {"urls": [seed], "options": {"header": {"X-Token": "hush-header"}, "archive": True}}
    definition |= {"outputs": [hook], "notify": [f"json://{site.host}/notice/hush"], "webhook_secret": SECRET}
    server.crawl(name="secret", **definition)
    job, path = server.job(
        "/v2/crawl", url=seed, webhook=hook, scrapeOptions={"headers": {"X-Token": "hush"}}
    )
    eventually(lambda: any(b"crawl.completed" in hit.body for hit in site.hits))

    readings = ["", "/definition", "/runs", "/items", "/failures", "/health", "/events?items=true"]
    readings += [f"/why?url={site.url('/gone')}", "/export?pages=true"]
    paths = [f"/api/crawls/{name}{one}" for name in ("secret", f"firecrawl-{path[10:]}") for one in readings]
    replies = [
        server.request("GET", one)
        for one in (*paths, "/api/crawls/secret/export?format=warc", f"{path}/errors")
    ]
    assert all(reply.ok for reply in replies)
    for mistake in (
        {"urls": seed},
        {"urls": [seed.replace("http", "htp")]},
        {"options": {"auth": "hush"}},
        {"outputs": [f"x{hook}"]},
    ):
        replies.append(server.request("POST", "/api/crawls", definition | mistake))
        assert replies[-1].status_code == 400
    for spec in (f'start = ["{seed}"]\n{TITLE}', f'options.auth = "ann:hush"\n{TITLE}'):
        replies.append(server.request("POST", "/api/crawls", {"urls": [site.url()], "spec": spec}))
        assert "every key can read" in replies[-1].text

    shown = (
        "".join(f"{reply.headers}{reply.text}" for reply in replies) + json.dumps(job) + server.command.stderr
    )
    assert "hush" not in shown
    assert SECRET not in shown
    assert site.hits_of("/")[0].headers["x-token"] == "hush-header"


def test_the_servers_own_logins_go_to_no_callers_site(server, public):
    site = public(tree(1) | {"/hook": text("ok")})

    server.scrape(site.url())
    server.job("/v2/crawl", url=site.url(), webhook=site.url("/hook"))

    eventually(lambda: site.hits_of("/hook"))
    assert not any("authorization" in hit.headers for hit in site.hits)


def test_too_many_urls_and_too_long_texts_are_refused(server):
    urls = [f"http://{PUBLIC}/{number}" for number in range(10_001)]
    for path in ("/api/crawls", "/v2/batch/scrape"):
        assert "10,000" in server.refusal(400, "POST", path, {"urls": urls})
    for given in (
        {"spec": "#" * 100_001},
        {"spec": f'start = "{urls[0]}{"{a}" * 30_000}"\n{TITLE}', "arguments": {"a": "x" * 8000}},
        {"options": {"exclude": "a" * 1001}},
        {"urls": [urls[0] + "a" * 8000]},
    ):
        assert "up to" in server.refusal(400, "POST", "/api/crawls", {"urls": urls[:1]} | given)


def test_a_costly_pattern_for_urls_takes_no_time(server, public):
    path = "/" + "a" * 60 + "!"
    site = public({"/": html("home", links(path)), path: html("found")})

    assert len(server.items(server.crawl(urls=[site.url()], options={"exclude": COSTLY_REGEX}))) == 2
    assert len(server.job("/v2/crawl", url=site.url(), excludePaths=[COSTLY_REGEX])[0]["data"]) == 2
    assert "look-arounds" in server.refusal(
        400, "POST", "/v2/crawl", {"url": site.url(), "includePaths": ["(?=a)"]}
    )


@pytest.mark.long
def test_a_costly_selector_or_expression_fails_its_page_and_harms_no_worker(server, public):
    url = public({"/": COSTLY_PAGE, "*": Reply(status=404)}).url()
    spec = f"pages.home.fields.title = {{ css = 'title', regex = '{COSTLY_REGEX}' }}"
    workers = server.command.workers()

    assert "too_costly" in server.refusal(422, "POST", "/api/parse", {"url": url, "spec": spec})
    assert "too_costly" in server.refusal(
        422, "POST", "/v2/scrape", {"url": url, "includeTags": [COSTLY_SELECTOR]}
    )
    for given in ({"spec": spec}, {"options": {"content": "text", "content_css": COSTLY_SELECTOR}}):
        name = server.crawl(urls=[url], **given)
        assert server.get(f"/api/crawls/{name}")["reasons"]["failed"] == {"too_costly": 1}

    assert set(workers) <= set(server.command.workers())
