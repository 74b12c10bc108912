"""A shop that can be redesigned, for `learn` and `mend`."""

import random

from tests.support.server import Reply, html

_KINDS = ("mug", "teapot", "ladle", "skillet", "whisk", "platter", "kettle")
_COLOURS = ("Blue", "Amber", "Green", "Ivory", "Slate")
PER_PAGE = 20

SPEC = """\
# The nightly price list.
start = ["{start}"]

[pages.list]
follow = [
  "a.next",  # the pager
  {{ rows = ".card", css = "h2 a", to = "product", pass.maker = ".maker" }},
]

[pages.product.fields]
name = "h1.title"  # without the maker
price = {{ css = ".price", type = "number" }}
sku = {{ css = ".details", regex = 'SKU: (\\S+)' }}
stock = ".stock"
tags = {{ css = ".tags li", list = true }}
"""
# How a changed price is shown: the former one, and then the new one.
SALES = {
    "struck": '<del>${0:.2f}</del> <span class="amount">${1:.2f}</span>',
    "named": '<span class="amount was">${0:.2f}</span> <span class="amount">${1:.2f}</span>',
    "unmarked": '<span class="x1">${0:.2f}</span> <span class="amount">${1:.2f}</span>',
    "other class": '<span class="amount regular">${0:.2f}</span> <b class="offer">${1:.2f}</b>',
    "nested": '<span class="amount"><s>${0:.2f}</s> <ins>${1:.2f}</ins></span>',
    "alone": '<span class="amount">${1:.2f}</span>',
}


class Shop:
    """A route for a `Server`."""

    def __init__(self, size):
        chance = random.Random(1)
        self.products = [
            {
                "name": f"{chance.choice(_COLOURS)} {chance.choice(_KINDS)} {number}",
                "price": chance.randrange(300, 9000) / 100,
                "sku": f"K-{chance.randrange(10**6):06}",
                "stock": chance.choice(("In stock", "Sold out", "On order")),
                "tags": chance.sample(_KINDS, 3),
                "maker": f"{chance.choice(_COLOURS)} Works",
            }
            for number in range(size)
        ]
        self.is_redesigned, self._former, self._sale = False, {}, ""

    def redesign(self, sale="struck", every=10):
        """Rename the classes and the pager, move elements, remove the stock, and change some prices."""
        self.is_redesigned, self._sale = True, SALES[sale]
        for number, product in list(enumerate(self.products))[::every]:
            self._former[number], product["price"] = product["price"], round(product["price"] * 0.8, 2)
        for product in self.products:
            product["stock"] = None

    def __call__(self, hit):
        path, _, page = hit.target.partition("?page=")
        if path == "/":
            return self._listing(int(page or 1))
        return self._product(int(path[3:])) if path.startswith("/p/") else Reply(status=404)

    def _listing(self, page):
        shown = list(enumerate(self.products))[(page - 1) * PER_PAGE : page * PER_PAGE]
        card, maker, pager = ("tile", "brand", "forward") if self.is_redesigned else ("card", "maker", "next")
        body = "".join(
            f'<div class="{card}"><h2><a href="/p/{number}">{one["name"]}</a></h2>'
            f'<p class="{maker}">{one["maker"]}</p><p class="{card}-cost">${one["price"]:.2f}</p></div>'
            for number, one in shown
        )
        links = f'<a href="/?page={page - 1}">Back</a>' if page > 2 else ""
        if page * PER_PAGE < len(self.products):
            href = f"/?page={page + 1}"
            links += f'<a href="{href}">{page + 1}</a> <a class="{pager}" href="{href}">Next</a>'
        return html(
            "Shop", f'<nav><a href="/help">Help</a></nav><main>{body}</main><div class="pages">{links}</div>'
        )

    def _product(self, number):
        one, other = self.products[number], self.products[number - 1]
        tags, price = "".join(f"<li>{tag}</li>" for tag in one["tags"]), f"${one['price']:.2f}"
        if not self.is_redesigned:
            body = (
                f'<h1 class="title">{one["name"]}</h1><span class="price">{price}</span>'
                f'<p class="details">SKU: {one["sku"]}</p><p class="stock">{one["stock"]}</p>'
                f'<ul class="tags">{tags}</ul>'
            )
            return html(one["name"], body)
        price = f'<span class="amount">{price}</span>'
        if number in self._former:
            price = self._sale.format(self._former[number], one["price"])
        body = (
            '<aside><ul class="filters"><li>In stock</li><li>Sold out</li><li>On order</li></ul>'
            f'<h2>{other["name"]}</h2><span class="amount">${other["price"]:.2f}</span></aside>'
            f'<main><ol class="labels">{tags}</ol>'
            f"<dl><dt>Colour</dt><dd>Any</dd><dt>Code</dt><dd>{one['sku']}</dd></dl>"
            f'<h2 class="headline">{one["name"]}</h2><div class="buy">{price}</div></main>'
        )
        return html(one["name"], body)
