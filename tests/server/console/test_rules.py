"""The console's keys, tokens and secrets, and its answers to odd requests. No browser is needed."""

import json
import re
from html import unescape

import pytest
import requests
from selectolax.lexbor import LexborHTMLParser

from crawler.server.console.router import router
from tests.support.server import html, links, text
from tests.support.sites import tree
from tests.support.waiting import eventually

PAGE = {"Accept": "text/html"}


def routes_of(router, prefix=""):
    for route in router.routes:
        if inner := getattr(route, "original_router", None):
            yield from routes_of(inner, prefix)
        else:
            yield from ((method, route.path) for method in route.methods)


def console_routes():
    routes = [
        (method, re.sub(r"\{\w+\}", "1", path)) for method, path in routes_of(router) if path != "/sign-in"
    ]
    assert len(routes) > 35
    return routes


def send(server, path, **fields):
    """Send a form as htmx does. Returns the mistake, or None."""
    form = {"job": "pages", "strict": "true", "referer": "true"} | fields
    response = server.request("POST", path, data=form, headers={"HX-Request": "true"})
    assert response.status_code == 200
    return json.loads(response.headers.get("HX-Trigger", "{}")).get("problem")


def test_every_route_needs_a_key_and_every_change_by_a_cookie_needs_the_token(server):
    with requests.Session() as browser:
        browser.trust_env = False
        page = browser.get(f"{server.origin}/sign-in?key={server.key}")
        token = json.loads(unescape(re.search('hx-headers="(.*?)"', page.text)[1]))
        read_only = server.new_key(read_only=True)
        for method, path in console_routes():
            server.refusal(401, method, path, key="")
            if method != "GET":
                assert "read-only" in server.refusal(403, method, path, key=read_only)
                for headers in ({}, {"X-CSRF-Token": "0" * 64}):
                    assert browser.request(method, server.origin + path, headers=headers).status_code == 401
        assert browser.post(f"{server.origin}/crawls/1/stop", headers=token).status_code == 404
        from_elsewhere = token | {"Origin": "http://other.test"}
        assert browser.post(f"{server.origin}/crawls/1/stop", headers=from_elsewhere).status_code == 403
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("target", ["//other.test", "/\\other.test", "https://other.test/", "/\t/other.test"])
def test_signing_in_never_leads_to_another_site(server, target):
    response = server.request(
        "GET", "/sign-in", params={"key": server.key, "next": target}, allow_redirects=False
    )
    assert response.headers["Location"] == "/"


def test_the_server_fetches_only_the_pictures_of_items(server, site):
    served = site({"*": text("secret")})
    assert (
        server.request("GET", "/picture", params={"url": served.url(), "signature": "0"}).status_code == 404
    )
    assert served.hits == []


def test_the_picker_does_not_take_a_login_to_a_page_of_another_site(server, site):
    other = site({"*": html("Other", "<h1>Other</h1>")})
    own = site({"*": html("Own", links(other.url()))})
    form = {"job": "fields", "urls": own.url(), "cookies": "sid=1", "entry": other.url()}
    assert "another site" in send(server, "/picker/learn", **form, field="name", value="Other")["message"]
    assert other.hits == []


@pytest.mark.parametrize(
    "cookies",
    [
        "sid=k7; theme=dark",
        "Cookie: sid=k7; theme=dark\r\n",
        "# Netscape HTTP Cookie File\r\n{0}\tFALSE\t/\tFALSE\t0\tsid\tk7\r\n"
        "{0} FALSE / FALSE 0 theme dark\r\n"
        "other.test\tFALSE\t/\tFALSE\t0\tbank\t1",
    ],
)
def test_pasted_cookies_go_to_their_own_site_however_they_were_copied(server, site, cookies):
    served = site({"/": html("home")})
    assert send(server, "/preview", urls=served.url(), cookies=cookies.format(served.address)) is None
    assert served.hits_of("/")[0].headers["cookie"] == "sid=k7; theme=dark"


def test_pasted_cookies_are_refused_for_a_crawl_of_several_sites(server, site):
    sites = [site({"/": html("home")}) for _ in range(2)]
    assert (
        send(server, "/preview", urls="\n".join(one.url() for one in sites), cookies="sid=1")["field"]
        == "cookies"
    )
    assert not any(one.hits for one in sites)


def test_the_picker_sends_a_wrong_password_only_once(server, site):
    served = site(
        {"*": html("Log in", "<form method=post><input name=user><input type=password name=word></form>")}
    )
    form = {
        "job": "fields",
        "urls": served.url(),
        "user": "ann",
        "password": "wrong",
        "field": "a",
        "value": "b",
    }
    assert [send(server, "/picker/learn", **form)["field"] for _ in range(3)] == ["login"] * 3
    assert [hit.method for hit in served.hits].count("POST") == 1


def test_the_picker_takes_a_password_in_the_url_to_an_entrys_page(server, site):
    def page(hit):
        return html("a", "<h1>Mug</h1>" + links("/1")) if "authorization" in hit.headers else text("", 401)

    served = site({"/robots.txt": text(""), "*": page})
    form = {"job": "fields", "urls": f"http://ann:k7@{served.host}/", "entry": served.url("/1")}
    assert send(server, "/picker/learn", **form, field="name", value="Mug") is None


def test_a_link_on_another_site_does_not_make_the_picker_fetch_a_page(server):
    def loads_at_once(source):
        return (
            "data-shows-page"
            in server.request("GET", "/new?job=fields", headers={"Sec-Fetch-Site": source}).text
        )

    assert list(map(loads_at_once, ("none", "same-site", "cross-site"))) == [True, False, False]


def opened_form(server, name):
    """What a browser would send of a crawl's form that nobody has touched."""
    tree = LexborHTMLParser(server.request("GET", f"/crawls/{name}/edit").text)
    inputs = tree.css("form input[name]:is([checked], :not([type=checkbox], [type=radio]))")
    fields = {one.attrs["name"]: one.attrs.sget("value") for one in inputs}
    fields |= {one.parent.attrs["name"]: one.attrs.sget("value") for one in tree.css("option[selected]")}
    return fields | {one.attrs["name"]: one.text() for one in tree.css("textarea")}


def test_an_edit_changes_only_what_was_edited_and_never_what_has_changed_since(server, site):
    spec = 'start = ["{site}/?t={token}"]\n[options]\nsort_params = true\n[pages.a.fields]\ntitle = "title"\n'
    options = {"sort_params": False, "timeout": 7.5, "exclude": ["/a", "/b"], "header": ["X-Key: k7"]}
    arguments = {"site": site({}).origin, "token": "hunter2"}
    definition = {"spec": spec, "arguments": arguments, "options": options, "checks": {"min_items": 3}}
    before, form = (
        server.call("PUT", "/api/crawls/edited/definition", definition),
        opened_form(server, "edited"),
    )

    revealing = send(server, "/preview", **form | {"spec": spec.replace("{site}", "ftp://{site}")})
    assert revealing["field"] == "keep_login" and "hunter2" not in revealing["message"]
    assert send(server, "/crawls/edited/edit", **form) is None
    assert server.get("/api/crawls/edited/definition") == before
    assert "has been changed since" in send(server, "/crawls/edited/edit", **form)["message"]


def test_a_key_for_items_that_the_spec_does_not_have_is_refused(server, site):
    form = {
        "job": "fields",
        "urls": site({}).url(),
        "spec": '[pages.a.fields]\nname = "h1"',
        "item_key": "sku",
    }
    assert send(server, "/new", **form) == {
        "field": "item_key",
        "message": 'The spec has no field "sku"; it has name.',
    }


def test_the_picker_reads_a_page_anew_for_each_visit(server, site):
    served = site({"/": html("a", "<b class=old>£5</b>")})
    form = {"job": "fields", "urls": served.url(), "field": "price"}
    assert send(server, "/picker/learn", **form, visit="1", value="£5") is None
    served.routes["/"] = html("a", "<b class=new>£7</b>")
    assert send(server, "/picker/learn", **form, visit="2", value="£7") is None


def test_the_picker_changes_no_spec_unless_a_value_is_picked(server, site):
    form = {"job": "fields", "urls": site({}).url(), "earlier_spec": '[pages.a.fields]\nname = "h1"'}
    assert "Click or type a value" in send(server, "/picker/learn", **form)["message"]


def test_a_run_that_will_not_write_its_commands_file_says_so(server, site):
    server.shell.run("run", site(tree(1)).url(), "--name", "typed", "--serial", "-o", "typed.jsonl")
    assert (
        "typed.jsonl"
        in server.request("POST", "/crawls/typed/start", allow_redirects=False).headers["Set-Cookie"]
    )


def test_a_new_crawl_never_replaces_one_of_the_same_name(server, site):
    name = server.crawl(urls=[site(tree(1)).url()])
    before = server.get(f"/api/crawls/{name}/definition")
    assert send(server, "/new", name=name, urls=site(tree(1)).url())["field"] == "name"
    assert server.get(f"/api/crawls/{name}/definition") == before


def test_a_lists_items_without_a_key_are_matched_by_the_field_that_tells_them_apart(server, site):
    def listing(**prices):
        return html("list", "".join(f"<p><b>{name}</b><i>{price}</i></p>" for name, price in prices.items()))

    served = site({"/": listing(Mug=5, Jug=7, Pot=9, Pan=11)})
    definition = {
        "name": "listed",
        "urls": [served.url()],
        "spec": '[pages.a]\nrows = "p"\nfields = {name = "b", price = "i", "" = "i"}',
    }
    server.crawl(**definition)
    served.routes["/"] = listing(Cup=5, Pan=11, Pot=7, Jug=9, Mug=5)
    server.crawl(**definition)

    def shown(path):
        page = eventually(
            lambda: (
                (page := server.request("GET", path, headers=PAGE).text)
                and 'class="loading"' not in page
                and "Comparing" not in page
                and page
            )
        )
        return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split()), page

    assert "Added 1 Changed 2" in shown("/crawls/listed/changes")[0]
    assert "1 added, 2 changed" in shown("/?q=listed")[0]
    jug = re.search(r'href="([^"]*/items/\d+)"', shown("/crawls/listed/items?q=jug")[1])[1]
    assert "price 7 → 9" in shown(jug)[0]


@pytest.mark.parametrize("odd", ["\x00", "\udc80", "'\"%_\\[*", "9" * 30, "-1", ""])
def test_odd_parameters_never_fail_the_server(server, site, odd):
    server.crawl(name="odd", urls=[site(tree(1)).url()])
    screens = {
        "/": ("q", "before"),
        "/new": ("url", "job", "field", "entry"),
        "/crawls/odd/items": ("q", "run", "type", "field", "sort", "cursor"),
        "/crawls/odd/problems": ("reason", "after", "url"),
        "/crawls/odd/changes": ("since", "key", "field", "before"),
        "/crawls/odd/runs/1/download": ("format",),
    }
    value = requests.utils.quote(odd, safe="", errors="surrogateescape")
    paths = [f"{path}?{name}={value}" for path, names in screens.items() for name in names]
    paths += [
        f"/crawls/{value}",
        *(f"/crawls/odd/runs/1/{kind}/{value}" for kind in ("items", "pages", "pictures")),
    ]
    assert [path for path in paths if server.request("GET", path, headers=PAGE).status_code >= 500] == []
