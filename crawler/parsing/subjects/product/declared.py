"""What a page's structured data says of its product."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from selectolax.lexbor import LexborNode

from crawler.parsing.content.metadata import Metadata
from crawler.parsing.subjects.product import codes
from crawler.parsing.subjects.things import Thing, first
from crawler.parsing.values.currencies import has_three_decimals
from crawler.parsing.values.element_texts import number_text
from crawler.parsing.values.page_locale import PageLocale, UnclearValue
from crawler.parsing.values.prices import Price, read_price

PRODUCT_TYPES = re.compile("(Individual)?Product(Group|Model)?|Vehicle|Car", re.IGNORECASE)
_AVAILABILITIES = {
    **dict.fromkeys(
        ("instock", "limitedavailability", "onlineonly", "instoreonly", "availablefororder"), "in_stock"
    ),
    **dict.fromkeys(("outofstock", "soldout", "discontinued", "oos"), "out_of_stock"),
    **dict.fromkeys(("preorder", "presale"), "preorder"),
    "backorder": "backorder",
}
_NO_CODE = ("n/a", "null", "none", "0")


def offers_of(things: list[Thing], is_own_link: Callable[[str], bool]) -> list[Thing]:
    """An offer at this page's own address comes first, since a page of variants has one for each."""
    products = [one for thing in things for one in (thing, *thing.things("hasvariant"))]
    offers = [
        one
        for product in products
        for offer in product.things("offers", "offerdetails")
        for one in (offer, *offer.things("offers"))
    ]
    return [*sorted(offers, key=lambda offer: not any(map(is_own_link, offer.texts("url")))), *things]


def with_price_first(offers: list[Thing], price: Price | None, locale: PageLocale) -> list[Thing]:
    """The code and the stock must be those of the variant whose price was taken."""

    def has_the_price(offer: Thing) -> bool:
        own = (_price(value, currency, locale) for value, currency in _price_values([offer]))
        return any(one and price and one.amount == price.amount for one in own)

    return sorted(offers, key=lambda offer: not has_the_price(offer))


def prices(offers: list[Thing], metadata: Metadata, locale: PageLocale) -> list[Price]:
    found = list(_price_values(offers))
    for name in ("product:sale_price", "product:price", "price"):
        found.append(
            (metadata.opengraph.get(f"{name}:amount", ""), metadata.opengraph.get(f"{name}:currency"))
        )
    return [price for value, currency in found if (price := _price(value, currency, locale))]


def _price_values(offers: list[Thing]) -> Iterator[tuple[object, str | None]]:
    for offer in offers:
        for source in (offer, *offer.things("pricespecification")):
            if not re.search("List|Strike|MSRP", source.text("pricetype") or ""):
                currency = source.text("pricecurrency", "currency") or offer.text("pricecurrency")
                for name in ("price", "lowprice"):
                    yield from ((value, currency) for value in source.properties.get(name, ()))


def _price(value: object, currency: str | None, locale: PageLocale) -> Price | None:
    """Many shops give 0 for a product whose price they do not show."""
    if isinstance(value, Thing | bool):
        return None
    if isinstance(value, LexborNode):
        text, decimal = number_text(value), None
    else:
        text = str(value).strip()
        decimal = "." if re.fullmatch(r"\d+\.\d+", text) else None
        # The standard asks for a decimal point, but some shops give "1.299" just as they show it.
        if re.fullmatch(r"(?!0)\d{1,3}\.\d{3}", text) and not has_three_decimals(currency or ""):
            return None
    with suppress(UnclearValue):
        if (price := read_price(text, locale, decimal)) and price.amount > 0:
            code = (currency or "").strip().upper()
            return Price(price.amount, code if re.fullmatch("[A-Z]{3}", code) else price.currency)
    return None


def availability(offers: list[Thing], metadata: Metadata) -> str | None:
    in_tags = (metadata.opengraph.get(name, "") for name in ("product:availability", "availability"))
    texts = [*(text for offer in offers for text in offer.texts("availability")), *in_tags]
    return first(_AVAILABILITIES.get(re.sub("[ _-]", "", text.rpartition("/")[2].lower())) for text in texts)


def sku(things: list[Thing], offers: list[Thing], metadata: Metadata) -> str | None:
    texts = [
        *(one.text("sku") for one in (*things, *offers)),
        *(one.text("productid", "identifier") for one in things),
        metadata.opengraph.get("product:retailer_item_id"),
    ]
    return first(codes.without_label(text) for text in texts if text and text.lower() not in _NO_CODE)


def gtin(things: list[Thing]) -> str | None:
    names = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn")
    return first(codes.valid_gtin(text) for one in things for name in names for text in one.texts(name))


def images(things: list[Thing]) -> list[str]:
    return [text for one in things for inner in ("url", "contenturl") for text in one.texts("image", inner)]
