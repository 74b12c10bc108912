"""Who may call what."""

import re
import socket
import threading

import pytest
import requests

from tests.support.server import held, html
from tests.support.serving import KEY, LOCAL, Served, events_of
from tests.support.sites import tree
from tests.support.waiting import eventually


def all_routes(server):
    described = server.get("/openapi.json")["paths"]
    routes = [
        (method.upper(), re.sub(r"\{\w+\}", "x", path)) for path in described for method in described[path]
    ]
    assert len(routes) > 40
    return [*routes, ("GET", "/"), ("GET", "/openapi.json"), ("POST", "/mcp"), ("GET", "/unknown")]


def test_no_route_answers_without_a_valid_key(server):
    revoked = server.post("/api/keys", {"name": "gone"})
    server.call("DELETE", f"/api/keys/{revoked['id']}")

    for method, path in all_routes(server):
        for key in ("", "wrong", KEY[:-1], revoked["key"]):
            server.refusal(401, method, f"{path}?key={KEY}", {}, key=key)
    assert server.call("GET", "/health", key="") == {"status": "ok"}


def test_a_read_only_key_reads_every_route_and_changes_nothing(server, site):
    server.crawl(name="x", urls=[site(tree(1)).url()])
    key = server.new_key(read_only=True)

    for method, path in all_routes(server):
        if method != "GET" and path != "/mcp":
            assert "read-only" in server.refusal(403, method, path, {}, key=key)
        elif method == "GET":
            status = server.request(method, path, key=key).status_code
            assert status in ((403,) if path == "/api/keys" else (200, 400, 404)), path
    assert server.call("GET", "/api/crawls/x/items", key=key)["items"]


def test_only_the_operator_handles_keys_and_only_their_hashes_are_stored(server):
    made = server.post("/api/keys", {"name": "importer"})

    for method, path in (("GET", ""), ("POST", ""), ("DELETE", f"/{made['id']}")):
        assert "operator" in server.refusal(
            403, method, f"/api/keys{path}", {"name": "more"}, key=made["key"]
        )
    assert made["key"] not in server.request("GET", "/api/keys").text
    stored = b"".join(
        file.read_bytes() for file in (server.shell.folder / ".crawlery").glob("results.sqlite*")
    )
    assert made["id"].encode() in stored
    assert made["key"].encode() not in stored


def test_a_key_changes_only_its_own_crawls(server, site):
    own, other, definition = server.new_key(), server.new_key(), {"urls": [site(tree(1)).url()]}
    server.post("/api/crawls", {"name": "owned"} | definition, key=own)
    job = server.post("/v2/crawl", {"url": definition["urls"][0]}, key=own)["id"]
    server.wait("owned")
    bodies = {"definition": definition, "schedule": {"cron": "@daily"}, "tune": {"rate": 1}}

    for method, path in all_routes(server):
        if method != "GET" and path.startswith("/api/crawls/x"):
            body = bodies.get(path.rpartition("/")[2], {})
            assert "another key" in server.refusal(403, method, path.replace("/x", "/owned"), body, key=other)
    server.refusal(403, "POST", "/api/crawls", {"name": "owned"} | definition, key=other)
    server.refusal(403, "DELETE", f"/v2/crawl/{job}", key=other)

    server.post("/api/crawls/owned/runs", key=own)
    server.call("PUT", "/api/crawls/owned/definition", definition | {"options": {"auth": "operator:secret"}})
    server.refusal(403, "POST", "/api/crawls/owned/runs", key=own)


def test_a_key_keeps_to_its_pages(server, site):
    key, url = server.new_key(max_pages=4), site(tree(20)).url()
    name = server.post("/api/crawls", {"urls": [url]}, key=key)["name"]
    assert server.wait(name)["items"] == 4

    spec = 'options.max_pages = 5\npages.home.fields.title = "title"'
    for path, body in (
        ("/api/crawls", {"urls": [url], "options": {"max_pages": 5}}),
        ("/api/crawls", {"urls": [url], "options": {"max-pages": None}}),
        ("/api/crawls", {"urls": [url], "spec": spec}),
        (f"/api/crawls/{name}/tune", {"max_pages": 5}),
        ("/v2/crawl", {"url": url, "limit": 5}),
    ):
        assert "at most 4" in server.refusal(403, "POST", path, body, key=key)
    batch = {"urls": [f"{url}{number}" for number in range(5)]}
    assert "up to 4" in server.refusal(400, "POST", "/v2/batch/scrape", batch, key=key)


def test_a_key_keeps_to_its_crawls_at_once(server, site):
    key, release = server.new_key(max_crawls=1), threading.Event()
    definition = {"urls": [site({"/": held(release, html("home"))}).url()]}
    server.post("/api/crawls", {"name": "first"} | definition, key=key)
    server.post("/api/crawls/first/stop", key=key)
    server.post("/api/crawls", {"name": "second"} | definition, key=key)

    server.refusal(429, "POST", "/api/crawls", definition, key=key)
    server.refusal(429, "POST", "/v2/crawl", {"url": definition["urls"][0]}, key=key)
    server.refusal(429, "POST", "/api/crawls/first/resume", key=key)
    server.refusal(429, "PUT", "/api/crawls/first/schedule", {"cron": "@daily"}, key=key)
    release.set()
    server.wait("second")
    server.call("PUT", "/api/crawls/first/schedule", {"cron": "0 3 29 2 *"}, key=key)
    server.refusal(429, "POST", "/api/crawls/second/runs", key=key)


def test_revoking_a_key_ends_its_stream_of_events(server, site):
    made, release = server.post("/api/keys", {"name": "watcher"}), threading.Event()
    name = server.post("/api/crawls", {"urls": [site({"/": held(release, html("home"))}).url()]})["name"]

    with server.request("GET", f"/api/crawls/{name}/events", key=made["key"], stream=True) as response:
        server.call("DELETE", f"/api/keys/{made['id']}")
        *_, last = events_of(response)
    release.set()

    assert last[:2] == ("error", {"error": "the key has been revoked"})


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        ({"Host": "localhost:1"}, True),
        ({"Host": "[::1]:1", "Origin": "http://[::1]:1"}, True),
        ({"Host": "rebound.example"}, False),
        ({"Host": "localhost.rebound.example"}, False),
        ({"Host": "127.0.0.1@rebound.example"}, False),
        ({"Origin": "https://other.example"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
        ({"Origin": "null"}, False),
    ],
)
def test_host_and_origin_must_be_the_servers_own(server, headers, is_allowed):
    for path in ("/health", "/api/spiders"):
        assert server.request("GET", path, headers=headers).status_code == (200 if is_allowed else 403)


def test_a_large_body_is_refused_before_it_is_sent_or_once_it_is_too_long(server):
    head = f"POST /v2/scrape HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    head += "Content-Type: application/json\r\n"
    chunk = b"%x\r\n%b\r\n" % (100_000, b" " * 100_000)
    for rest in (b"Content-Length: 999999999\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n" + chunk * 41):
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(head.encode() + rest)
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_key_is_made_and_kept_and_its_link_signs_in_to_read(shell):
    server = Served(shell, *LOCAL, "--allow-host", "Crawl.Example", key=None)
    link = re.search(r"http\S+sign-in\S+", server.command.stderr)[0]
    assert (shell.folder / ".crawlery/api-key").stat().st_mode & 0o777 == 0o600
    server.command.process.terminate()
    server.command.finish()
    eventually(lambda: not shell.processes(), "the workers and Redis to end")
    server.start()

    with requests.Session() as browser:
        browser.trust_env = False
        assert browser.get(f"{link}0").status_code == 401
        signed_in = browser.get(link)
        assert (signed_in.status_code, signed_in.url) == (200, f"{server.origin}/")
        assert "HttpOnly" in signed_in.history[0].headers["Set-Cookie"]
        assert server.key not in signed_in.history[0].headers["Set-Cookie"]
        assert browser.post(f"{server.origin}/api/keys", json={"name": "x"}).status_code == 401
        [(name, token)] = browser.cookies.items()
    id, ends_at, signature = token.split(".")
    server.refusal(401, "GET", "/", key="", cookies={name: f"{id}.{int(ends_at) + 1}.{signature}"})
    assert server.request("GET", "/", headers={"Host": "crawl.example"}).ok


def test_a_short_key_is_refused_beyond_loopback(machine, shell):
    shell.environment["CRAWLERY_API_KEY"] = "test"
    assert "could guess" in shell.run("serve", "--address", "0.0.0.0", code=2).stderr
