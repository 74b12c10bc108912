"""Our own API, against a real server and its workers."""

import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.receivers import SECRET, NoticeReceiver, WebhookReceiver
from tests.support.redesigned_shop import SPEC, Shop
from tests.support.server import Reply, held, html, in_turn, links
from tests.support.serving import LOCAL, events_of, served
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

TITLES = '[pages.home]\nfields.title = "title"\nfollow = "a"'


def test_a_crawl_of_urls_gives_each_item_once_through_the_cursors(server, site):
    name = server.crawl(urls=[site(tree(25)).url()])

    assert titles(server.items(name, limit=7)) == list(range(25))
    assert server.get(f"/api/crawls/{name}/items", limit=25)["next"] is None
    assert [
        (run["run"], run["items"], run["published"]) for run in server.get(f"/api/crawls/{name}/runs")
    ] == [(1, 25, True)]
    assert server.get(f"/api/crawls/{name}/health")["healthy"]
    assert name in [one["name"] for one in server.listed("/api/crawls", "crawls", limit=1)]


def test_a_definition_waits_for_its_start_and_each_start_is_a_run(server, site):
    pages = site(tree(3))
    server.call("PUT", "/api/crawls/later/definition", {"urls": [pages.url()], "spec": TITLES})
    assert server.get("/api/crawls/later") == {"name": "later", "state": "defined"}
    assert not pages.hits

    for number in (1, 2):
        assert server.post("/api/crawls/later/runs")["run"] == number
        server.wait("later")
    assert titles(server.items("later")) == [0, 1, 2]
    assert server.get("/api/crawls/later/definition")["spec"] == TITLES

    server.call("DELETE", "/api/crawls/later")
    for path in ("", "/definition", "/items"):
        server.refusal(404, "GET", f"/api/crawls/later{path}")


def test_requests_with_one_idempotency_key_start_one_run(server, site):
    pages, headers = site(tree(3)), {"Idempotency-Key": "order 17"}

    with ThreadPoolExecutor(4) as threads:
        replies = list(
            threads.map(
                lambda _: server.post("/api/crawls", {"urls": [pages.url()]}, headers=headers), range(4)
            )
        )
    server.wait(replies[0]["name"])
    replies.append(server.post("/api/crawls", {"urls": [pages.url()]}, headers=headers))

    assert len({(one["name"], one["run"]) for one in replies}) == 1
    assert sum(not one["is_repeat"] for one in replies) == 1
    assert len(page_hits(pages)) == 3
    other = {"urls": [pages.url("/1")]}
    assert "another request" in server.refusal(409, "POST", "/api/crawls", other, headers=headers)


def test_the_key_of_a_refused_request_can_be_used_again(server, site):
    headers = {"Idempotency-Key": "order 18"}
    server.refusal(400, "POST", "/api/crawls", {"urls": ["htp://shop"]}, headers=headers)
    assert server.post("/api/crawls", {"urls": [site(tree(1)).url()]}, headers=headers)["run"] == 1


def test_a_crawl_is_stopped_tuned_and_resumed(server, site):
    release = threading.Event()
    pages = site({"/": held(release, html("home", links("/a", "/b"))), "*": html("leaf")})
    server.post("/api/crawls", {"name": "steered", "urls": [pages.url()]})
    eventually(lambda: pages.hits_of("/"))

    assert "still going on" in server.refusal(409, "POST", "/api/crawls/steered/runs")
    assert server.post("/api/crawls/steered/stop")["state"] == "stopped"
    release.set()
    eventually(lambda: server.get("/api/crawls/steered")["queued"] == 2)
    assert server.post("/api/crawls/steered/tune", {"drop_matching": "/b$"}) == {"skipped_requests": 1}
    server.post("/api/crawls/steered/resume")

    assert server.wait("steered")["state"] == "finished"
    assert [item["url"] for item in server.items("steered")] == [pages.url(), pages.url("/a")]


def test_failures_are_listed_explained_and_retried(server, site):
    broken = {f"/{number}": in_turn(Reply(status=404), html("back")) for number in range(5)}
    pages = site({"/": html("home", links(*broken)), **broken})
    name = server.crawl(urls=[pages.url()], options={"header": ["X-Token: hunter2"]})

    failures = server.listed(f"/api/crawls/{name}/failures", "failures", limit=2)
    assert sorted(one["url"] for one in failures) == [pages.url(path) for path in broken]
    [why] = server.get(f"/api/crawls/{name}/why", url=pages.url("/3"))
    assert (why["state"], why["reason"], why["path"][0]["url"]) == ("failed", "http_404", pages.url())
    assert "request" not in why["record"]

    assert server.post(f"/api/crawls/{name}/retry") == {"queued_requests": 5}
    server.wait(name)
    assert server.get(f"/api/crawls/{name}/failures")["failures"] == []


def test_a_cursor_stays_with_its_run_and_changes_are_paged(server, site):
    pages = site({"/": html("home", links(*"abcde")), "*": html("old")})
    name = server.crawl(urls=[pages.url()])
    first = server.get(f"/api/crawls/{name}/items", limit=1)
    pages.routes["*"] = lambda hit: html(f"new {hit.target}")
    server.post(f"/api/crawls/{name}/runs")
    server.wait(name)

    rest = server.get(f"/api/crawls/{name}/items", cursor=first["next"])
    assert (rest["run"], {item["title"] for item in rest["items"]}) == (1, {"old"})
    changes = server.listed(f"/api/crawls/{name}/changes", "changes", limit=2)
    assert [(one["old"]["title"], one["new"]["title"]) for one in changes] == [
        ("old", f"new /{path}") for path in "abcde"
    ]
    cursor = server.get(f"/api/crawls/{name}/changes", limit=1)["next"]
    assert "cursor" in server.refusal(400, "GET", f"/api/crawls/{name}/failures?cursor={cursor}")
    assert "cursor" in server.refusal(400, "GET", f"/api/crawls/{name}/changes?cursor={first['next']}")


def test_a_held_back_run_is_told_of_and_can_be_accepted(server, site):
    pages = site(tree(3))
    name = server.crawl(urls=[pages.url()])
    server.crawl(name=name, urls=[pages.url()], checks={"min_items": 10})

    response = server.request("GET", f"/api/crawls/{name}/items")
    assert response.json()["run"] == 1
    assert "run 2, is held back" in response.headers["Crawlery-Warning"]
    assert not server.get(f"/api/crawls/{name}/health")["healthy"]

    assert server.post(f"/api/crawls/{name}/accept") == {"run": 2, "published": True, "withdrawn_runs": []}
    assert server.get(f"/api/crawls/{name}/items")["run"] == 2


def test_events_give_each_item_once_across_a_reconnection(server, site):
    release = threading.Event()
    pages = site({"/": html("0", links("/1", "/2")), "/1": html("1"), "/2": held(release, html("2"))})
    path = f"/api/crawls/{server.post('/api/crawls', {'urls': [pages.url()]})['name']}/events?items=true"

    with server.request("GET", path, stream=True) as response:
        _, first, id = next(event for event in events_of(response) if event[0] == "item")
    with server.request("GET", path, stream=True, headers={"Last-Event-ID": id}) as response:
        events = events_of(response)
        seen = [next(events)]
        while seen[-1][0] != "status":
            seen.append(next(events))
        release.set()
        seen += events

    assert titles([first, *(data for name, data, _ in seen if name == "item")]) == [0, 1, 2]
    assert (seen[-1][0], seen[-1][1]["state"], seen[-1][1]["items"]) == ("end", "finished", 3)


def test_exports_and_saved_files_come_as_downloads(server, site):
    hostile = Reply("<script>alert(1)</script>", type="text/html")
    pages = site({"/": html("=1+1", '<a href="/x.html">x</a>'), "/x.html": hostile})
    spec = '[pages.home.fields]\ntitle = "title"\nsaved = { css = "a", type = "file" }'
    name = server.crawl(urls=[pages.url()], spec=spec)

    export = server.request("GET", f"/api/crawls/{name}/export?format=csv")
    [row] = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
    assert row["title"] == "'=1+1"
    file = server.request("GET", f"/api/crawls/{name}/files/{row['saved']}")
    assert file.text == hostile.body
    for response in (export, file):
        assert response.headers["Content-Type"] == "application/octet-stream"
        assert response.headers["Content-Disposition"].startswith("attachment")
    server.refusal(404, "GET", f"/api/crawls/{name}/files/..%5Cresults.sqlite")
    assert "no archive" in server.refusal(404, "GET", f"/api/crawls/{name}/export?format=warc")


def test_a_search_finds_the_passage_in_any_script(server, site):
    texts = {
        "/a": "Call os.path.join to combine paths.",
        "/b": "東京の天気は晴れです。",
        "/c": "Join the path club.",
    }
    pages = site(
        {"/": html("home", links(*texts))} | {path: html(path, f"<p>{text}") for path, text in texts.items()}
    )
    name = server.crawl(urls=[pages.url()], options={"content": "markdown"})

    for words, path in (("os.path.join", "/a"), ("天気", "/b"), ('"club" AND NOT (', "/c")):
        [found] = server.get(f"/api/crawls/{name}/search", q=words)["passages"]
        assert found["url"] == pages.url(path)
        assert texts[path] in found["text"]


def test_a_schedule_is_set_listed_and_removed(server, site):
    server.call("PUT", "/api/crawls/nightly/definition", {"urls": [site(tree(1)).url()]})
    wanted = {"cron": "0 3 29 2 *", "timezone": "Europe/Lisbon", "keep": 3}

    assert wanted.items() <= server.call("PUT", "/api/crawls/nightly/schedule", wanted).items()
    assert [one["name"] for one in server.get("/api/schedules")] == ["nightly"]
    server.call("DELETE", "/api/crawls/nightly/schedule")
    assert server.get("/api/schedules") == []
    assert server.get("/api/crawls/nightly")["state"] == "defined"


def test_a_learned_spec_parses_other_pages(server, site):
    shop = Shop(5)
    pages, product = site({"*": shop}), shop.products[1]
    fields = {"name": product["name"], "sku": product["sku"]}

    spec = server.post("/api/learn", {"urls": [pages.url("/p/1"), pages.url("/p/2")], "fields": fields})[
        "spec"
    ]

    parsed = server.post("/api/parse", {"url": pages.url("/p/4"), "spec": spec})
    assert parsed["items"] == [{name: shop.products[4][name] for name in fields}]
    listed = server.post("/api/parse", {"url": pages.url(), "spec": SPEC.format(start=pages.url())})[
        "requests"
    ]
    assert listed[0] == {
        "url": pages.url("/p/0"),
        "parser": "product",
        "arguments": {"maker": shop.products[0]["maker"]},
    }


@pytest.mark.long
def test_a_broken_spec_is_mended_in_its_definition(server, site):
    shop = Shop(20)
    pages = site({"*": shop})
    spec = 'pages.list.follow = { css = "h2 a", to = "one" }\npages.one.fields.name = "h1.title"'
    name = server.crawl(urls=[pages.url()], spec=spec, options={"archive": True})
    shop.redesign()
    server.post(f"/api/crawls/{name}/runs")
    assert not server.wait(name)["health"]["healthy"]

    mended = server.post(f"/api/crawls/{name}/mend", {"apply": True})

    assert (mended["run"], mended["held_back_because"]) == (3, None)
    assert "headline" in server.get(f"/api/crawls/{name}/definition")["spec"]
    assert sorted(item["name"] for item in server.items(name)) == sorted(one["name"] for one in shop.products)


def test_the_operator_sets_outputs_and_notices(server, site, postgres):
    receiver, notices = WebhookReceiver(), NoticeReceiver()
    hooks, database = site({"/hook": receiver, "/notice": notices}), postgres.new_database()
    table = f"{database}?table=pages"
    definition = {
        "urls": [site(tree(4)).url()],
        "outputs": [hooks.url("/hook"), table],
        "webhook_secret": SECRET,
    }

    name = server.crawl(**definition, notify=[f"json://{hooks.host}/notice"], checks={"min_items": 9})

    eventually(lambda: notices.titles and receiver.data("run.finished"))
    assert "held back" in notices.titles[0]
    assert (len(receiver.items()), receiver.faults) == (4, [])
    eventually(lambda: not any(one["runs_behind"] for one in server.get(f"/api/crawls/{name}")["outputs"]))


def test_a_spider_of_the_workers_is_run_by_its_name(tmp_path, site):
    pages, folder = site({"/m": html("medium")}), tmp_path / "spiders"
    folder.mkdir()
    (folder / "shop.py").write_text(
        f"def start(size):\n    yield '{pages.origin}/' + size\n"
        f"def parse(page):\n    yield {{'title': page.text('title')}}"
    )
    (folder / "member.toml").write_text(f'start = "{{url}}"\noptions.auth = "ann:pw"\n{TITLES}')
    (tmp_path / "beside.py").write_text("open('/dev/null')")

    with served(tmp_path / "home", *LOCAL, "--spiders", folder) as server:
        key = server.new_key()
        assert server.get("/api/spiders") == ["member.toml", "shop.py"]
        name = server.post("/api/crawls", {"spider": "shop", "arguments": {"size": "m"}}, key=key)["name"]
        server.wait(name)
        assert server.items(name) == [{"title": "medium"}]

        assert "size" in server.refusal(422, "POST", "/api/crawls", {"spider": "shop"})
        server.refusal(403, "POST", "/api/crawls", {"spider": "shop", "urls": [pages.url()]}, key=key)
        elsewhere = {"spider": "member", "arguments": {"url": pages.url("/stolen")}}
        assert "operator" in server.refusal(403, "POST", "/api/crawls", elsewhere, key=key)
        for outside in ("../beside.py", str(tmp_path / "beside.py")):
            server.refusal(404, "POST", "/api/crawls", {"spider": outside})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, 'give "urls"'),
        ({"url": "https://example.com"}, "body.url: Extra inputs"),
        ({"urls": ["htp://shop"]}, 'did you mean "http://shop"'),
        ({"urls": ["http://127.0.0.1:9"], "name": "a/b"}, "letters, digits"),
        ({"urls": ["http://127.0.0.1:9"], "options": {"max_page": 3}}, 'did you mean "max_pages"'),
        ({"urls": ["http://127.0.0.1:9"], "spec": "pages = ["}, "the spec line 1"),
        ({"spec": TITLES}, "give a URL"),
        ({"urls": ["http://127.0.0.1:9/\ud800"]}, "surrogate"),
    ],
)
def test_a_mistake_is_named(server, body, message):
    assert message in server.refusal(400, "POST", "/api/crawls", body)
