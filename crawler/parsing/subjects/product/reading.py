"""Deciding whether a page offers one product, and taking each field from the surest source that has it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from crawler.parsing.content.metadata import Metadata
from crawler.parsing.content.page_kinds import ARTICLE_TYPES, declared_types
from crawler.parsing.subjects.product import codes, declared, details
from crawler.parsing.subjects.product.buy_controls import buy_controls
from crawler.parsing.subjects.product.layout import Layout
from crawler.parsing.subjects.product.shown_prices import SCORE_OF_A_PLAIN_PRICE, ShownPrices, shown_prices
from crawler.parsing.subjects.records import Product
from crawler.parsing.subjects.things import first, subjects_of
from crawler.parsing.subjects.titles import things_named_like, title_node, titles_of
from crawler.parsing.tree import Tree
from crawler.parsing.values.page_locale import PageLocale
from crawler.parsing.values.prices import Price

_PAGE = "(?:page|seite|p[aá]gina)"
# Only a whole parameter or path segment counts, since a product's own name may have a page number in it.
_PAGE_NUMBER_IN_URL = re.compile(
    rf"(?:[/?&]{_PAGE}[=/-]?|[?&;](?:p|pg|paged|[\w-]*page)=)(\d{{1,6}})(?:\.html?|\.php)?(?![^/?&;#])",
    re.IGNORECASE,
)
# A number that a word follows, as in "Page 3 poster", is part of a product's name.
_PAGE_NUMBER_IN_NAME = re.compile(
    rf"\b{_PAGE}[ -]?(\d{{1,6}})\b(?! (?!(?:of|von|sur|de|di) \d)\w)", re.IGNORECASE
)
# The scores of a shown price that may be the product's, and of one that is likely to be.
_POSSIBLE_SCORE, _LIKELY_SCORE = -1, 0
_PRICES_OF_A_LISTING, _PRODUCTS_OF_A_GRID = 6, 4


@dataclass(frozen=True)
class _Signs:
    """What a page has that speaks for or against its being about one product."""

    has_title: bool
    is_declared: bool
    has_declared_price: bool
    is_declared_article: bool
    # How many products its structured data has, if none of them is the page's own.
    other_products: int
    buy_controls: int
    has_sku: bool
    has_availability: bool
    # Its URL and its name give the same page number, as those of a listing do.
    is_numbered: bool
    shown: ShownPrices

    def show_a_product(self) -> bool:
        score = self.shown.current[0].score if self.shown.current else float("-inf")
        amounts = len({one.price for one in self.shown.current})
        is_listing = self.shown.foreign_count >= _PRICES_OF_A_LISTING and score < _LIKELY_SCORE
        if self.has_declared_price:
            return self.has_sku or bool(self.buy_controls) or not is_listing
        if self.is_declared and not self.is_declared_article:
            return self.has_sku or bool(self.buy_controls) or score > _LIKELY_SCORE
        if self.has_sku and (self.buy_controls or (self.shown.current and not self.is_declared_article)):
            return True
        is_grid = max(self.other_products, min(self.buy_controls, amounts)) >= _PRODUCTS_OF_A_GRID
        if is_grid or not self.has_title:
            return False
        if self.is_declared_article:
            return bool(self.buy_controls) and score > _LIKELY_SCORE
        if self.buy_controls:
            return score > _POSSIBLE_SCORE
        # The last page of a listing may have only one price.
        if self.is_numbered:
            return False
        return (score > _LIKELY_SCORE and self.has_availability) or (
            score > SCORE_OF_A_PLAIN_PRICE and amounts <= 2
        )


def read_product(
    tree: Tree, metadata: Metadata, locale: PageLocale, url: str, resolve: Callable[[str], str | None]
) -> Product | None:
    opengraph, candidates = metadata.opengraph, subjects_of(tree, metadata, declared.PRODUCT_TYPES)
    title = title_node(tree, metadata, candidates[0].text("name") if 0 < len(candidates) < 3 else None)
    titles = titles_of(title, metadata)
    things = things_named_like(candidates, titles, "name")
    if not (tree.body and (name := first(one.text("name") for one in things) or first(titles))):
        return None
    controls = buy_controls(tree.body)
    own_urls = {url, metadata.canonical or url}
    is_declared = bool(things or re.fullmatch(r"(og:)?product(\.item)?", opengraph.get("type", "").lower()))
    layout = Layout(
        tree.body,
        title or next(iter(controls), tree.body),
        own_urls,
        resolve,
        is_declared_product=is_declared,
    )
    offers = declared.offers_of(things, lambda href: resolve(href) == url)
    prices, shown = declared.prices(offers, metadata, locale), shown_prices(layout, locale)
    price = _price(prices, shown)
    offers = declared.with_price_first(offers, price, locale)
    own_controls = [one for one in controls if not layout.is_foreign(one)]
    sku = declared.sku(things, offers, metadata) or codes.shown_sku(layout)
    availability = declared.availability(offers, metadata) or details.shown_availability(layout, own_controls)
    signs = _Signs(
        has_title=title is not None,
        is_declared=is_declared,
        has_declared_price=bool(prices),
        is_declared_article=any(map(ARTICLE_TYPES.fullmatch, declared_types(tree, metadata))),
        other_products=0 if things else len(candidates),
        buy_controls=len(own_controls),
        has_sku=bool(sku),
        has_availability=bool(availability),
        is_numbered=_is_numbered(url, name),
        shown=shown,
    )
    if not signs.show_a_product():
        return None
    in_tag = opengraph.get("image", "")
    in_tags = [in_tag] if in_tag and not details.NO_PICTURE.search(in_tag) else []
    images = declared.images(things) or in_tags or details.shown_images(layout, name)
    descriptions = [
        *(one.text("description") for one in things),
        opengraph.get("description"),
        metadata.description,
    ]
    return Product(
        url=url,
        name=name,
        price=price.amount if price else None,
        currency=price.currency if price else None,
        sku=sku,
        gtin=declared.gtin([*things, *offers[:1]]) or codes.shown_gtin(layout),
        brand=first([*(one.text("brand") for one in things), opengraph.get("product:brand")]),
        availability=availability,
        images=list(dict.fromkeys(filter(None, map(resolve, images)))),
        description=first(descriptions),
    )


def _is_numbered(url: str, name: str) -> bool:
    in_name = _PAGE_NUMBER_IN_NAME.search(name)
    return bool(in_name and in_name[1] in _PAGE_NUMBER_IN_URL.findall(url))


def _price(prices: list[Price], shown: ShownPrices) -> Price | None:
    """`prices` are those of the structured data, which the shown ones can correct."""
    best = shown.current[0].price if shown.current else None
    if not (prices and best):
        return prices[0] if prices else best
    current = {one.price.amount: one.price for one in reversed(shown.current) if one.price}
    # Of the prices of several variants, the one that is shown counts.
    price = next((one for one in prices if one.amount == best.amount), prices[0])
    if price.amount in current:
        return Price(price.amount, price.currency or current[price.amount].currency)
    is_former = price.amount in shown.former and best.amount < price.amount
    # Some shops give the amount in cents. An amount below 1 is more likely the price of one piece.
    is_plain = shown.current[0].score > SCORE_OF_A_PLAIN_PRICE and best.amount >= 1
    is_in_cents = is_plain and price.amount == round(best.amount * 100)
    return Price(best.amount, price.currency or best.currency) if is_former or is_in_cents else price
