"""A shop whose products a test edits between runs, and whose pages it can make fail."""

from tests.support.server import NOT_FOUND, Reply, html

_SPIDER = """
options = {{"rate": 0, "retries": 0}}
start = ["{origin}/list/0"]

def parse(page):
    for link in page.links("a.product"):
        yield page.follow(link, product)
    for link in page.links("a.next"):
        yield page.follow(link)

def product(page):
    sku, price = page.text("h1"), page.text(".{price_class}")
    yield {{"url": page.url, "sku": sku, "price": price, "content": f"{{sku}} costs {{price}}"}}
"""
_LISTING_SPIDER = """
options = {{"rate": 0, "retries": 0}}
start = ["{origin}/list/0"]

def parse(page):
    for link in page.links("a.product"):
        sku, _, price = link.text.partition(" ")
        yield {{"sku": sku, "price": price}}
    for link in page.links("a.next"):
        yield page.follow(link)
"""
_SPEC = """
start = ["{origin}/list/0"]
options = {{ rate = 0, retries = 0 }}

[pages.list]
follow = ["a.next", {{ css = "a.product", to = "product" }}]

[pages.product.fields]
sku = "h1"
price = ".{price_class}"
"""


class ChangingShop:
    """A route for a `Server`. `prices` has each product, and the paths in `failing` answer with a 500."""

    def __init__(self, size, per_page=10):
        self.prices = {f"S{number}": f"{number}.50" for number in range(size)}
        self.per_page, self.price_class, self.failing = per_page, "price", set()

    def spider(self, origin, *, reads_listings=False):
        """It fits the shop's present markup. With `reads_listings`, it fetches no product's own page."""
        source = _LISTING_SPIDER if reads_listings else _SPIDER
        return source.format(origin=origin, price_class=self.price_class)

    def spec(self, origin):
        return _SPEC.format(origin=origin, price_class=self.price_class)

    def listings(self):
        """The SKUs on each page of the listing, by its path."""
        skus, size = list(self.prices), self.per_page
        return {f"/list/{at // size}": skus[at : at + size] for at in range(0, max(len(skus), 1), size)}

    def __call__(self, hit):
        kind, _, name = hit.target.strip("/").partition("/")
        if hit.target in self.failing:
            return Reply("try later", 500)
        if kind == "p" and name in self.prices:
            return html(name, f'<h1>{name}</h1><b class="{self.price_class}">{self.prices[name]}</b>')
        if hit.target not in (listings := self.listings()):
            return NOT_FOUND
        links = [
            f'<a class="product" href="/p/{sku}">{sku} {self.prices[sku]}</a>' for sku in listings[hit.target]
        ]
        if (following := f"/list/{int(name) + 1}") in listings:
            links.append(f'<a class="next" href="{following}">more</a>')
        return html("list", "".join(links))
