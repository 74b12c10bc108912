"""The manual's recipe for products with images, on real workers."""

import json
import threading
from collections import Counter
from hashlib import sha256
from itertools import count

import crawler
from tests.support.manual import printed_file
from tests.support.server import NOT_FOUND, Reply, held, html, in_turn, redirect
from tests.support.waiting import eventually

PRODUCTS = 30
_SPIDERS = count()


def image(content):
    return Reply(content, type="image/png")


def name_of(content):
    return sha256(content.encode()).hexdigest() + ".png"


class Shop:
    """Each product is in two categories, and has the shop's logo and a photo on a CDN.

    Photo 7 is a 404, and photo 8 has moved.
    """

    def __init__(self, site):
        photos = {f"/{n}.png": image(f"photo {n}") for n in range(PRODUCTS)}
        moved = {"/8.png": redirect("/new.png", status=301), "/new.png": image("photo 8")}
        self.cdn = site(photos | moved | {"/7.png": NOT_FOUND})
        routes = {
            "/": html("shop", "<a class=category href=/new>New</a><a class=category href=/sale>Sale</a>")
        }
        for category in ("/new", "/sale"):
            paths = [f"{category}/{n}" for n in range(PRODUCTS)]
            routes[category] = html(
                "list", "".join(f'<a class=product href="{path}">a</a>' for path in paths)
            )
            routes |= {path: self._product(n) for n, path in enumerate(paths)}
        self.server = site(routes | {"/logo.png": image("logo")})

    def _product(self, n):
        images = f'<img src="/logo.png"><img src="{self.cdn.url(f"/{n}.png")}">'
        return html("product", f"<h1>Cup {n}</h1><p class=sku>S-{n}<div class=gallery>{images}</div>")

    def write_spider(self, shell):
        source = printed_file("items.md", "products.py").replace("https://shop.example", self.server.origin)
        # Only a seed's host may have a private address by default, and the CDN is on loopback too.
        return shell.write(f"products_{next(_SPIDERS)}.py", source + 'options["allow_private"] = True\n')

    def image_hits(self):
        return Counter(hit.target for hit in self.server.hits + self.cdn.hits if hit.target.endswith(".png"))


def row(n, is_missing=False):
    photo = None if is_missing else name_of(f"photo {n}")
    return {"sku": f"S-{n}", "name": f"Cup {n}", "images": [name_of("logo"), photo]}


def in_order(items):
    return sorted(items, key=lambda item: int(item["sku"][2:]))


ROWS = [row(n, is_missing=n == 7) for n in range(PRODUCTS)]


def test_the_shop_gives_one_row_for_each_sku_with_its_images(shell, site):
    shop = Shop(site)
    done = shell.run("run", shop.write_spider(shell), "--rate", 0, "--workers", 2, "-o", "products.jsonl")

    assert in_order(shell.read_items("products.jsonl")) == ROWS
    contents = ["logo", *(f"photo {n}" for n in range(PRODUCTS) if n != 7)]
    saved = {path.name: path.read_text() for path in (shell.folder / "files").iterdir()}
    assert saved == {name_of(content): content for content in contents}
    assert list(shop.image_hits().values()) == [1] * (PRODUCTS + 2)
    assert "1 failed, 0 skipped, 0 queued, 30 items" in done.stderr
    assert "Downloaded 30 files" in done.stderr
    assert "Left out 30 items with the same sku as another" in done.stderr


def test_killed_workers_lose_and_double_no_row_and_no_image(idle_fleet, site):
    shop, never = Shop(site), threading.Event()
    for server, target in ((shop.server, "/sale/20"), (shop.cdn, "/new.png")):
        server.routes[target] = in_turn(held(never, NOT_FOUND), server.routes[target])
    command = idle_fleet.start_workers(2)
    name = idle_fleet.seed(shop.write_spider(idle_fleet.shell))
    eventually(lambda: shop.server.hits_of("/sale/20") and shop.cdn.hits_of("/new.png"), "both to hang")
    for worker in command.workers():
        worker.kill()
    crawl = idle_fleet.finish(name)
    never.set()

    assert in_order(crawl.items) == ROWS
    assert (crawl.status.duplicate_items, crawl.status.reasons["done"]["file"]) == (PRODUCTS, PRODUCTS)


def test_a_retry_fills_in_a_failed_image(fleet, site):
    shop = Shop(site)
    name = fleet.seed(shop.write_spider(fleet.shell), scheduler="simple")
    assert in_order(fleet.finish(name).items) == ROWS

    shop.cdn.routes["/7.png"] = image("photo 7")
    fleet.shell.run("retry", name)
    assert in_order(fleet.finish(name).items) == [row(n) for n in range(PRODUCTS)]


def test_a_spent_page_budget_leaves_no_item_without_its_images(fleet, site):
    crawl = fleet.crawl(Shop(site).write_spider(fleet.shell), max_pages=8, max_depth=2)

    assert in_order(crawl.items) == ROWS[:5]
    assert (crawl.status.pages, crawl.status.queued) == (8, 2 * PRODUCTS - 5)


def test_changes_and_reparse_see_a_files_content(fleet, site):
    shop = Shop(site)
    spider = shop.write_spider(fleet.shell)
    name = fleet.seed(spider, archive=True)
    fleet.finish(name)
    shop.cdn.routes["/3.png"] = image("retouched")
    fleet.shell.run("seed", spider, "--name", name, "--new-run", "--rate", 0, "--archive")
    items = fleet.finish(name).items

    change = json.loads(fleet.shell.run("changes", name, "--json").stdout)
    assert (change["fields"], change["new"]["images"][1]) == (["images"], name_of("retouched"))
    fleet.shell.run("reparse", name, "--workers", 1)
    assert in_order(fleet.shell.items(name)) == in_order(items)


def test_a_crawl_from_python_yields_each_item_with_its_images(shell, site):
    shop = Shop(site)
    shop.cdn.routes["/0.png"] = Reply("photo 0", type="image/png", delay=1)

    with crawler.crawl(shell.folder / shop.write_spider(shell), rate=0, workers=1) as crawl:
        assert in_order(crawl.items()) == ROWS


def test_parse_shows_the_urls_of_files_and_downloads_none(shell, site):
    shop = Shop(site)
    done = shell.run("parse", shop.server.url("/new/1"), shop.write_spider(shell), "--parser", "product")

    assert json.loads(done.stdout)["images"] == [shop.server.url("/logo.png"), shop.cdn.url("/1.png")]
    assert f"A crawl would download {shop.cdn.url('/1.png')}" in done.stderr
    assert not shop.image_hits()
