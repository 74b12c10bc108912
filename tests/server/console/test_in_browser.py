"""Each screen and each action of the console, in Chromium and against real workers."""

import csv
import io
import json
import re
import zipfile
from html import escape

import pytest
from playwright.sync_api import expect

from crawler.demo.pages import respond
from tests.support.console import visiting
from tests.support.redesigned_shop import Shop
from tests.support.server import Reply, html, links, text
from tests.support.serving import Served
from tests.support.waiting import eventually

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

PICTURE = Reply(respond("GET", "/images/red.png", "", "", b"").body, type="image/png")


def box(user, value):
    return user.page.get_by_role("option", name=value, exact=True).first


def type_value(user, name, value):
    user.press("Type a value")
    user.page.keyboard.type(name)
    user.page.keyboard.press("Tab")
    user.page.keyboard.type(f"{value}\n")


def test_a_new_user_signs_in_crawls_the_sample_site_by_keyboard_and_deletes_it(browser, shell):
    server = Served(shell)
    with visiting(browser, server, key="") as user:
        keyboard = user.page.keyboard

        def tab_to(words):
            for _ in range(30):
                keyboard.press("Tab")
                if words in user.page.evaluate(
                    "document.activeElement.closest('a, button')?.textContent ?? ''"
                ):
                    with user.page.expect_navigation():
                        return keyboard.press("Enter")
            raise AssertionError(f"the Tab key does not reach {words}")

        user.open("/?q=")
        user.fill(key="wrong")
        user.submit("Sign in")
        user.sees("This key is not valid")
        user.check("sign-in")
        user.fill(key=server.key)
        user.submit("Sign in")
        assert user.page.url == f"{server.origin}/?q="
        user.check("welcome")

        tab_to("Or crawl the sample site")
        user.sees("has finished with 8 items")
        user.check("finished-run")
        tab_to("See the items")
        assert ["Espresso machine", "1299.0", "K-006"] in [row[1:4] for row in user.rows()]

        # The sample is the one exception to the address guard.
        user.open("/")
        user.follow("New crawl")
        user.fill(urls=server.get("/api/crawls/sample-shop/definition")["urls"][0])
        user.press("Start the crawl")
        user.sees("not on the public internet", within="[data-field=urls]")

        user.open("/crawls/sample-shop")
        tab_to("Delete")
        user.check("delete")
        assert server.items("sample-shop")
        tab_to("Delete it for good")
        user.sees("Deleted sample-shop", "Turn a site into data")
        server.refusal(404, "GET", "/api/crawls/sample-shop")


def test_a_shop_goes_from_the_picker_to_a_watched_dataset_that_is_repaired(user, server, site):
    shop = Shop(60)
    served, first = site({"*": shop}), shop.products[0]
    user.open("/new")
    user.fill(urls=served.url())
    user.choose("Chosen fields")
    box(user, first["name"]).click()
    box(user, f"${first['price']:.2f}").click()
    user.sees(
        "This gives 20 items on this page",
        "further pages",
        shop.products[20]["name"],
        str(first["price"]),
        within="#learned",
    )
    user.check("picker-list")

    # Its URL holds what was picked.
    user.page.reload()
    user.sees("This gives 20 items on this page", within="#learned")
    expect(box(user, first["name"])).to_have_attribute("aria-selected", "true")
    user.press("Open its page")
    expect(box(user, first["stock"])).to_be_visible()
    user.page.get_by_role("listbox").focus()
    for key in ("ArrowDown", "Enter", "ArrowDown", "Enter"):
        user.page.keyboard.press(key)
    type_value(user, "sku", first["sku"])
    user.sees(
        "Each page that the list links to gives an item", first["sku"], "On similar pages", within="#learned"
    )
    user.unfold("The spec, as text")
    spec = user.page.get_by_label("Spec", exact=True)
    spec.fill(spec.input_value().replace("title =", "name ="))
    assert len(served.hits_of("/p/0")) == 2, "once plainly and once in the browser, however often it learns"

    user.press("Show the first items")
    user.sees("name", shop.products[2]["sku"], within="#preview")
    user.fill(name="shop", item_key="sku")
    user.unfold("Schedule")
    user.fill(schedule="0 3 * * *")
    user.check("picker-details")
    user.submit("Start the crawl")
    user.sees("has finished with 60 items", "Next run")
    assert server.get("/api/crawls/shop")["schedule"]["timezone"] == "Europe/Lisbon"

    user.follow("See the items")
    assert len(user.rows()) == 50
    user.follow("price")
    user.follow("price")
    user.sees("60 items")
    assert [float(row[2]) for row in user.rows()] == sorted(
        (one["price"] for one in shop.products), reverse=True
    )[:50]
    user.fill(q="TEAPOT", field="price", test="is below", value="50")
    user.submit("Apply")
    wanted = sorted(one["sku"] for one in shop.products if "teapot" in one["name"] and one["price"] < 50)
    user.sees(f"{len(wanted)} items match")
    assert sorted(row[3] for row in user.rows()) == wanted
    user.unfold("Download")
    user.check("items")
    assert len(list(csv.DictReader(io.StringIO(user.download("CSV").decode("utf-8-sig"))))) == 60

    old_price, first["price"] = first["price"], 1.25
    shop.products[1]["name"] += " with a lid"
    gone = shop.products.pop()
    user.submit("Run again")
    user.sees("Run 2 has finished with 59 items")
    user.follow("Changes")
    user.sees(f"{old_price} → 1.25", "with a lid", "Removed", gone["sku"])
    user.check("changes")
    user.submit("Ignore “price” from now on")
    user.sees("no longer counts", "All 2")
    assert server.get("/api/crawls/shop/changes")["totals"] == {"changed": 1, "removed": 1}
    user.submit("Stop ignoring “price”")
    user.sees("All 3")

    shop.redesign()
    user.submit("Run again")
    user.sees("Run 3 looks broken")
    user.open("/?q=shop")
    user.sees("Held back", "2 changed, 1 removed", "needs attention")
    user.check("crawls")
    user.follow("Held back")
    user.sees("Run 2 is still the crawl's data", "Fell", "With the repair")
    user.page.get_by_role("button", name="Apply the repair").hover()
    user.check("health")
    user.submit("Apply the repair and publish")
    user.sees("The repair is applied")
    user.submit("Run again")
    user.sees("Run 5 looks broken")
    user.follow("See what happened")
    requests = len(served.hits)
    user.submit("Apply the repair and publish")
    user.sees("Repaired", "Run 6 is healthy")
    assert len(served.hits) == requests
    assert {item["name"]: item["price"] for item in server.items("shop")} == {
        one["name"]: one["price"] for one in shop.products
    }

    user.open(f"/crawls/shop/items?q={first['sku']}")
    user.follow("Open")
    user.sees(f"{old_price} → 1.25", "First seen", within="#history")
    expect(user.page.frame_locator("iframe").locator("h2").last).to_have_text(first["name"])
    user.check("item")
    assert first["sku"].encode() in user.download("Download the original")

    # A value that is picked later is added to the spec, on the page as it is now.
    user.follow("Edit")
    user.press("Show the page")
    box(user, first["maker"]).click()
    user.sees("do not fit the spec below", within="#learned")
    user.press("Remove")
    user.fill(entry=served.url("/p/0"))
    user.page.keyboard.press("Enter")
    box(user, "Any").click()
    user.sees("keeps its other fields", "colour", first["sku"], within="#learned")
    user.fill(value="A mistake")
    user.press("Save")
    user.sees("is not on the page", within="[data-field=picked]")
    user.fill(value="Any")
    user.submit("Save")

    del shop.products[10:]
    user.submit("Run again")
    user.sees("Run 7 looks broken")
    user.follow("See what happened")
    user.submit("Accept this run")
    user.sees("Run 7 is accepted and published")
    assert [list(item) for item in server.items("shop")] == [["name", "price", "sku", "colour"]] * 10


def test_a_run_is_watched_and_steered(user, server, site):
    served = site(
        {
            "/": html(
                "home", links("/flaky", *(f"/{kind}/{n}" for n in range(200) for kind in ("a", "tag")))
            ),
            "/flaky": Reply(status=500),
            "*": html("page"),
        }
    )
    server.post(
        "/api/crawls", {"name": "steered", "urls": [served.url()], "options": {"rate": 2, "retries": 0}}
    )

    def status():
        return server.get("/api/crawls/steered")

    user.open("/crawls/steered")
    expect(user.page.locator("#speed")).to_contain_text(re.compile(r"Now: [1-9]"))
    eventually(lambda: status()["failed"], "the failure")
    user.submit("Pause")
    user.sees("What it is waiting for", "is paused")
    user.check("running")
    user.fill(drop_matching="(")
    user.press("Drop")
    expect(user.page.get_by_label("Drop addresses that match")).to_have_attribute("aria-invalid", "true")
    user.fill(drop_matching="/tag/")
    user.submit("Drop")
    user.sees(re.compile(r"Dropped \d\d\d queued requests"))
    user.submit("Go on")
    user.submit("Stop")
    assert status()["state"] == "stopped"
    user.submit("Resume")
    user.fill(rate=0)
    user.submit("Change")
    user.sees("Finished")
    assert status()["done"] + status()["reasons"]["skipped"]["dropped"] == 401

    user.follow("Problems")
    user.sees("500 Internal Server Error", served.url("/flaky"), "Dropped by hand")
    user.fill(url=served.url("/tag/199"))
    user.submit("Explain")
    user.sees("It was skipped", served.url(), within=".answer")
    user.check("problems")
    served.routes["/flaky"] = html("back")
    user.submit("Retry all")
    assert (server.wait("steered")["failed"], len(served.hits_of("/flaky"))) == (0, 2)


def test_the_form_shows_mistakes_at_their_fields_and_edits_without_showing_secrets(user, server, site):
    login = '<form method=post action="/"><input name=user><input type=password name=password></form>'

    def wiki(hit):
        if hit.body == b"user=ann&password=hunter2":
            return Reply(status=303, headers=["Location: /", "Set-Cookie: sid=1"])
        page = html(
            f"Page {hit.target}",
            f"<p>{'Some words. ' * 20}{served.word} {hit.target}</p>" + links("/a", "/logout"),
        )
        return page if "sid=1" in hit.headers.get("cookie", "") else html("Log in", login)

    served, hooks = site({"/robots.txt": text(""), "*": wiki}), site({"*": text("ok")})
    served.word = "apples"
    user.open("/new")
    user.check("form")
    for part in ("Log in", "Schedule", "Outputs and notices", "More options"):
        user.unfold(part)
    right = {"urls": served.url(), "name": "wiki", "max_pages": "50", "timeout": "20", "exclude": "/old/"}
    right |= {
        "schedule": "other",
        "cron": "0 4 * * *",
        "outputs": hooks.url("/secret-path"),
        "notify": f"json://{hooks.host}/",
    }
    user.fill(**right)
    user.press("Show the first items")
    user.sees("The site asks for a login", within="#preview")
    user.fill(user="ann", password="hunter2")
    mistakes = {
        "urls": "htp://shop",
        "name": "a/b",
        "max_pages": "many",
        "timeout": "900",
        "exclude": "(",
        "cron": "daily",
        "outputs": "out.csv",
    }
    for name, mistake in mistakes.items():
        user.fill(**{name: mistake})
        user.press("Start the crawl")
        expect(user.page.locator(f"[data-field={name}] .error")).to_be_visible()
        expect(user.page.locator(f"#{name}")).to_be_focused()
        assert "--" not in user.page.locator(".error").inner_text()
        if name == "timeout":
            user.check("form-unfolded")
        user.fill(**{name: right[name]})
    user.press("Show the first items")
    user.sees("Page /a", within="#preview")
    user.submit("Save for later")
    user.sees("has not run yet", "Webhook")
    user.submit("Start")
    user.sees("has finished with 2 items")
    user.follow("See the items")
    user.unfold("Download")
    assert len(zipfile.ZipFile(io.BytesIO(user.download("A file for each page (ZIP)"))).namelist()) >= 2

    before = server.get("/api/crawls/wiki/definition")
    user.follow("Edit")
    assert not re.search("hunter2|secret-path", user.page.content())
    user.check("edit")
    user.fill(urls=hooks.url())
    user.press("Save")
    user.sees("The saved login is for another site", within="[data-field=keep_login]")
    user.fill(urls=served.url())
    served.word = "pears"
    user.submit("Save and run")
    user.sees("Run 2 has finished with 2 items")
    assert server.get("/api/crawls/wiki/definition") == before
    assert "/logout" not in served.targets()
    eventually(lambda: any(b"pears" in hit.body for hit in hooks.hits_of("/secret-path")), "the webhook")
    user.follow("Changes")
    user.sees("All 2")
    assert [user.page.locator(f".diff {mark}").first.inner_text().strip() for mark in ("del", "ins")] == [
        "apples",
        "pears",
    ]
    user.check("word-changes")


def test_the_other_jobs_and_the_settings(browser, shell, site):
    product = {
        "@type": "Product",
        "name": "Red mug",
        "image": "/mug.png",
        "offers": {"price": "6.50", "priceCurrency": "EUR"},
    }
    served = site(
        {
            "/": html("home", links("/mug", "/gone", "/mug#nowhere") + '<img src="/mug.png">'),
            "/mug": html(
                "Red mug",
                f'<script type="application/ld+json">{json.dumps(product)}</script><h1>Red mug</h1>'
                + links("/gone"),
            ),
            "/mug.png": PICTURE,
        }
    )
    shell.write(
        "spiders/titles.py",
        "def start(site): yield site\ndef parse(page): yield {'title': page.text('title')}",
    )
    shell.environment["CRAWLERY_CHROMIUM"] = "/missing"
    server = Served(
        shell, "--allow-private", "--rate", 0, "--spiders", "spiders", "--flower-url", "https://flower.test/"
    )

    def start(job, **fields):
        user.open("/new")
        user.choose(job)
        user.fill(**fields)
        user.press("Show the first items")
        expect(user.page.locator("#preview tbody tr").first).to_be_visible()
        user.submit("Start the crawl")
        user.sees("has finished with")

    with visiting(browser, server) as user:
        start("Products", urls=served.url())
        user.follow("See the items")
        user.sees("Red mug", "6.5")
        expect(user.page.locator("tbody img")).not_to_have_js_property("naturalWidth", 0)
        assert (
            user.page.request.get(user.page.locator("tbody img").get_attribute("src")).body() == PICTURE.body
        )
        user.check("products")

        start("Link audit", urls=served.url())
        user.follow("See the audit's findings")
        assert user.download("Download as CSV").decode().count(served.url("/gone")) == 2
        user.sees(served.url("/mug"), "as /gone", within="#failures")
        user.sees("/mug#nowhere", within="#missing-anchors")
        user.check("audit")

        start("Mirror", urls=served.url())
        assert any(
            name.endswith("mug.png")
            for name in zipfile.ZipFile(io.BytesIO(user.download("Download the mirror"))).namelist()
        )

        start("A spider", spider="titles.py", arguments=f"site={served.url()}")
        assert server.items("titles") == [{"title": "home"}]

        user.open(f"/new?job=fields&url={served.url('/mug')}")
        user.sees("This server has no browser", within="#page")
        type_value(user, "name", "Blue mug")
        user.sees('the nearest text is "Red mug"', within="[data-field=picked]")
        user.fill(value="Red mug")
        user.page.keyboard.press("Enter")
        user.sees("one item for each address", "Red mug", within="#learned")

        shell.run("seed", served.url(), "--name", "by-command")
        user.open("/crawls/by-command/edit")
        user.fill(schedule="0 * * * *")
        user.check("definition")
        user.submit("Save")
        assert [one["name"] for one in server.get("/api/schedules")] == ["by-command"]

        user.follow("Settings")
        user.sees("Redis", "Browser", within="#checks")
        assert user.rows("#workers")
        expect(user.page.get_by_role("link", name="Flower")).to_have_attribute("href", "https://flower.test/")
        user.press("Make a key")
        expect(user.page.locator("[data-field=name] .error")).to_be_visible()
        user.fill(name="Bea")
        user.page.get_by_label("It can only read").check()
        user.press("Make a key")
        key = user.page.get_by_label("Copy the new key").input_value()
        user.check("settings")

        with visiting(browser, server, key) as reader:
            reader.check("all-crawls")
            reader.follow("titles")
            assert reader.main.get_by_role("button").count() == 0
            user.submit("Revoke")
            assert "Bea" in user.asked
            reader.follow("Settings")
            reader.sees("Sign in to Crawlery")
        user.submit("Sign out")
        user.open("/")
        user.sees("Sign in to Crawlery")
    assert "Traceback" not in server.command.stderr


def test_a_site_of_hostile_markup_runs_no_script_in_the_console(user, server, site):
    attack = """"'></a></td></title></textarea><img src=x onerror=alert(1)>"""
    attack += "<script>alert(2)</script><b hx-get=/x hx-trigger=load>{{7*7}}"
    version = ["one"]

    def page(hit):
        body = f"<h1>{escape(attack)}</h1><p class=text>{escape(attack)} {version[0]}</p>"
        body += "<p class=link>javascript:alert(3)</p>"
        body += links(
            escape(f"/a{attack}"),
            escape(f"/gone{attack}"),
            escape(f"http://[{attack}"),
            escape(f"/#{attack}"),
        )
        body += '<img class=svg src="/x.svg"><img class=png src="/x.png"><script>alert(4)</script>'
        body += '<a href="javascript:alert(5)" onclick=alert(6)>x</a>'
        body += '<iframe srcdoc="<script>alert(7)</script>"></iframe>'
        return Reply(status=404) if hit.target.startswith("/gone") else html(escape(attack), body)

    script = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(8)"/>'
    served = site(
        {
            "/robots.txt": text(""),
            "/x.svg": Reply(script, type="image/svg+xml"),
            "/x.png": Reply(script, type="image/png"),
            "*": page,
        }
    )
    name = json.dumps(attack)
    spec = f"""[pages.{name}]
        follow = ["a"]
        fields.{name} = ".text"
        fields.title = "h1"
        fields.url = ".link"
        fields.image = {{css = ".svg", type = "url"}}
        fields.svg = {{css = ".svg", type = "file"}}
        fields.png = {{css = ".png", type = "file"}}"""
    definition = {
        "name": "hostile",
        "urls": [served.url()],
        "spec": spec,
        "options": {"archive": True, "audit": True},
    }
    server.crawl(**definition)
    version[0] = "two"
    server.crawl(**definition)

    def is_only_text():
        user.sees("onerror=alert(1)><script>")
        assert (
            user.page.locator(
                "main :is(script, [onerror], b[hx-get], [href^=javascript], img[src=x])"
            ).count()
            == 0
        )

    for screen in ("items", "problems", "changes", "health"):
        user.open(f"/crawls/hostile/{screen}")
        is_only_text()
    user.follow("Changes")
    user.page.get_by_role("button", name="from now on").click()
    user.sees("no longer counts")
    is_only_text()
    user.follow("Items")
    user.fill(q=attack)
    user.submit("Search")
    user.follow("onerror")
    user.follow("Open")
    is_only_text()
    user.check("hostile-item")
    frame = user.page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text(attack)
    assert frame.locator("script, img, a, iframe").count() == 0
    assert user.download("Download the file") == script.encode()
    for shown in (user.page.locator("iframe"), *user.page.locator("main img").all()):
        assert (
            "sandbox" in user.page.request.get(shown.get_attribute("src")).headers["content-security-policy"]
        )

    user.follow("Edit")
    expect(user.page.get_by_label("Spec", exact=True)).to_have_value(spec)
    user.press("Show the first items")
    user.sees("<script>", within="#preview")
    user.press("Show the page")
    user.page.locator("rect[data-tag=h1]").click()
    user.sees("<script>", "picked anew: title", within="#learned")
    is_only_text()
