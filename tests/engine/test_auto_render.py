"""`--render auto`: the signs of a page that needs a browser, and whole crawls."""

import json

import pytest

from crawler import testing
from crawler.engine.auto_render.signs import find_render_sign, kind_of
from crawler.spiders.spider import SpiderOutput
from tests.support.programs import need
from tests.support.server import html, links

TEXT = "<main><h1>Tea</h1>" + "<p>Boil the water, and pour it over the leaves of the tea." * 20 + "</main>"
SCRIPT = '<script src="/app.js"></script>'
MENU = f"<nav>{'<a href=/a>A section of the site</a>' * 40}</nav>"


def drawn(markup):
    return html("app", f"<div id=root></div><script>root.innerHTML = {json.dumps(markup)}</script>")


@pytest.mark.parametrize(
    ("body", "items", "has_sign"),
    [
        (f"<div id=root></div>{SCRIPT}", None, True),
        (f"{MENU}<main>Loading...</main>{SCRIPT}", None, True),
        ("<div id=root></div>", None, False),
        ('<p>Short</p><script type="application/ld+json">{}</script>', None, False),
        (TEXT + SCRIPT, None, False),
        (TEXT + SCRIPT, ['{"price": 0}'], False),
        (TEXT + SCRIPT, ['{"price": null}'], True),
        (TEXT + SCRIPT, [], True),
        (TEXT, [], False),
    ],
)
def test_a_page_shows_a_sign_only_if_it_has_scripts_and_lacks_something(body, items, has_sign):
    page = testing.page(f"<!doctype html><title>t</title>{body}", url="https://shop.test/")
    assert bool(find_render_sign(page, None if items is None else SpiderOutput(items))) == has_sign


def test_urls_are_of_one_kind_by_their_first_folder_and_their_depth():
    assert kind_of("https://a.test/shoes/red/1") == kind_of("https://www.a.test/shoes/blue/2")
    others = ("https://a.test/hats/red/1", "https://a.test/shoes/1", "https://b.test/shoes/red/1")
    assert kind_of("https://a.test/shoes/red/1") not in map(kind_of, others)


def test_only_shells_are_rendered_and_a_reparse_gives_the_same_items(shell, serve):
    need("chromium")
    site = serve(
        {
            "/": drawn(TEXT + links("/plain", "/app")),
            "/plain": html("plain", TEXT + SCRIPT),
            "/app": drawn("<h1>App</h1>"),
        }
    )

    items = shell.crawl(site.url(), "--name", "mixed", "--render", "auto", "--content", "text", "--archive")

    contents = sorted((item["url"], item["content"][:3]) for item in items)
    assert contents == [(site.url(), "Tea"), (site.url("/app"), "App"), (site.url("/plain"), "Tea")]
    assert (len(site.hits_of("/plain")), site.hits_of("/app.js"), shell.status("mixed")["pages"]) == (
        1,
        [],
        3,
    )
    shell.run("reparse", "mixed")
    assert sorted((item["url"], item["content"][:3]) for item in shell.items("mixed")) == contents


@pytest.mark.long
def test_a_blank_page_is_rendered_although_others_like_it_have_stayed_blank(shell, serve):
    need("chromium")
    script = "<script>if (location.pathname >= '/q/8') root.textContent = 'Filled'</script>"
    site = serve({"/robots.txt": html("none"), "*": html("app", f"<div id=root></div>{script}")})
    urls = [site.url(f"/q/{number}") for number in range(10)]

    items = shell.crawl(*urls, "--render", "auto", "--content", "text", "--rate", 2, "--no-strict")

    assert sorted(item["url"] for item in items if item["content"] == "Filled") == urls[8:]


@pytest.mark.long
def test_a_missing_value_is_sought_in_the_browser_until_that_has_changed_nothing(shell, serve):
    need("chromium")
    late_price = "<b></b><script>document.querySelector('b').textContent = '3.50'</script>"
    late, never = [f"/late/{number}" for number in range(6)], [f"/never/{number}" for number in range(20)]
    routes = dict.fromkeys(late, html("t", TEXT + late_price)) | dict.fromkeys(
        never, html("t", f"{TEXT}<script>1</script>")
    )
    site = serve(routes)
    shell.write("shop.toml", 'pages.product.fields = { name = "h1", price = "b" }')

    items = shell.crawl(
        "shop.toml", *map(site.url, late + never), "--render", "auto", "--rate", 2, "--no-strict"
    )

    assert [item["price"] for item in items].count("3.50") == len(late)
    assert len(items) == len(late + never)
    assert sum(len(site.hits_of(path)) == 1 for path in never) >= 5
