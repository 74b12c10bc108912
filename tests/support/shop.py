"""A shop with a login, a pager and prices, each of which a test can break between two runs."""

import threading
from urllib.parse import parse_qsl, quote

from tests.support.server import NOT_FOUND, Reply, html, redirect

PRODUCTS, PAGE_SIZE = 60, 28

_SPIDER = """
options = {"rate": 0}
start = ["ORIGIN/login"]

def parse(page):
    if page.url.endswith("/login"):
        yield page.submit("form", {"password": "secret"}, listing)

def listing(page):
    for link in page.links("a.product"):
        yield page.follow(link, product)
    for link in page.links("a.next"):
        yield page.follow(link, listing)

def product(page):
    if page.text("h1"):
        yield {"sku": page.text("h1"), "price": page.text(".price")}
"""


def shop_spider(origin):
    """A spider without hooks, which logs in once and notices nothing."""
    return _SPIDER.replace("ORIGIN", origin)


class Shop:
    """Serve `routes`. A login is good for `lasts` products, or is banned after `bans_after` of them."""

    def __init__(self):
        self.routes = {"*": self._answer}
        self._lock = threading.Lock()
        self._served = 0
        self.change()

    def change(self, *, password="secret", pager="next", prices_moved=False, lasts=None, bans_after=None):
        """Whatever is not given is as it was at first."""
        self.password, self.pager, self.prices_moved = password, pager, prices_moved
        self.lasts, self.bans_after = lasts, bans_after

    def _answer(self, hit):
        kind, _, number = hit.target.partition("?")[0].strip("/").partition("/")
        if kind == "login":
            if dict(parse_qsl(hit.body.decode())).get("password") != self.password:
                return html("login", '<form method="post" action="/login"><input name="password"></form>')
            self._served = 0
            return redirect("/list/0", status=303)
        if kind == "list":
            end = int(number) + PAGE_SIZE
            products = range(int(number), min(end, PRODUCTS))
            pager = f'<a class="{self.pager}" href="/list/{end}">more</a>' if end < PRODUCTS else ""
            return html("list", "".join(f'<a class="product" href="/p/{n}">p</a>' for n in products) + pager)
        return self._product(hit, int(number)) if kind == "p" else NOT_FOUND

    def _product(self, hit, number):
        with self._lock:
            if self._served == self.lasts:
                return redirect(f"/login?next={quote(hit.target, safe='')}")
            if self._served == self.bans_after:
                return Reply("banned", 403)
            self._served += 1
        price_class = "cost" if self.prices_moved and number % 3 == 0 else "price"
        return html("product", f'<h1>S{number}</h1><b class="{price_class}">{number}.50</b>')
