"""Choosing among the amounts that a page shows the one that its product costs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import log2

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.subjects.product.layout import Layout
from crawler.parsing.values.element_texts import is_former, names_of, number_text
from crawler.parsing.values.numbers import Written, numbers_in
from crawler.parsing.values.page_locale import PageLocale, UnclearValue
from crawler.parsing.values.prices import Price, is_not_paid, price_of

_PRICE_NAMES = re.compile("price|preis|prix|prec[io]|prezzo|prijs|cena|pret|amount|cost")
_CURRENT_NAMES = re.compile(r"sale|special|final|current|now|our|actual|new|offer|promo|main|best|\bins\b")
_SIDE_NAMES = re.compile(
    "ship|deliver|versand|sav(e|ing)|month|install?ment|parcel|financ|credit|unit|per-|tier|coupon|bonus"
    "|point|fee"
)
# What the names of an amount's elements add to its score.
_WEIGHTS = {
    _CURRENT_NAMES: 1.2,
    _SIDE_NAMES: -2.5,
    re.compile("regular|normal|base|retail"): -0.5,
    re.compile("hidden|hide|display: ?none"): -0.8,
}
_SIDE_WORDS = re.compile(
    r"\b(shipping|delivery|postage|orders?|over|under|off|months?|mo|payments?|interest|coupon|voucher"
    r"|gift card|versand\w*|monat\w*|mtl|raten?|livraison|mois|envío|cuotas|frete|juros|spedizione|dostawa"
    r"|доставк\w*|мес\w*|total|cashback|deposit|\d+ ?x)\b|/ ?(kg|l\b|100|m²)",
    re.IGNORECASE,
)
# In an element that is named as a price, the sign may be a picture, or one that is not known here.
_BARE_AMOUNT = re.compile(r"\D{0,12}\d[\d., ]*[.,]\u2396?\d\d[^\d%]{0,20}|\W{0,3}\d[\d., ]+[^\d%]{0,6}")
_LONGEST_TEXT, _LONGEST_LABELLED, _LONGEST_NAMED = 120, 80, 400
_LEVELS_READ, _LEVELS_NAMED = 3, 4
_LEAST_SCORE = -2.5
# An amount that is named as a price and stands right under the title scores more than this.
SCORE_OF_A_PLAIN_PRICE = 1.5


@dataclass(frozen=True)
class ShownPrice:
    # None if the amount is zero, or could be read in two ways.
    price: Price | None
    score: float


@dataclass(frozen=True)
class ShownPrices:
    # Those that may be the product's, the likeliest first.
    current: list[ShownPrice]
    former: set[float]
    # How many amounts belong to other products, the basket and the like.
    foreign_count: int


def shown_prices(layout: Layout, locale: PageLocale) -> ShownPrices:
    # Only the page's own texts count for the distance from the title.
    is_own = [not layout.is_foreign(node) for node, _ in layout.texts]
    distance = -sum(is_own[: layout.title_position])
    current, former, foreign_count, seen = [], set(), 0, set()
    for (text_node, text), is_own_text in zip(layout.texts, is_own, strict=True):
        distance += is_own_text
        found = (
            _amounts_at(text_node, layout) if len(text) <= _LONGEST_TEXT and re.search(r"\d", text) else None
        )
        if not found or found[0].mem_id in seen:
            continue
        seen.add(found[0].mem_id)
        foreign_count += not is_own_text
        for shown, is_old in _judged(*found, distance, layout, locale) if is_own_text else ():
            if is_old and shown.price:
                former.add(shown.price.amount)
            elif not is_old and shown.score >= _LEAST_SCORE:
                current.append(shown)
    return ShownPrices(sorted(current, key=lambda one: -one.score), former, foreign_count)


def _amounts_at(text_node: LexborNode, layout: Layout) -> tuple[LexborNode, list[Written]] | None:
    """The smallest element around a text that has whole amounts. Signs and cents may be elements too."""
    found = None
    for node in islice(nodes.ancestors(text_node), _LEVELS_READ):
        if not node.is_element_node or layout.length_of(node) > _LONGEST_TEXT:
            break
        numbers = list(numbers_in(number_text(node, with_former=True)))
        amounts = [one for one in numbers if one.sign]
        if found and found[1][0].sign:
            has_gained_cents = (
                len(amounts) == len(numbers) == 1 and amounts[0].found[0] != found[1][0].found[0]
            )
            return (node, amounts) if has_gained_cents else found
        if amounts:
            found = node, amounts
        elif (
            len(numbers) == 1
            and _PRICE_NAMES.search(names_of(node))
            and _BARE_AMOUNT.fullmatch(numbers[0].text)
        ):
            found = node, numbers
    return found


def _judged(
    node: LexborNode, amounts: list[Written], distance: int, layout: Layout, locale: PageLocale
) -> Iterator[tuple[ShownPrice, bool]]:
    """Each amount, and whether it is a former price."""
    around = [node]
    for one in islice(nodes.ancestors(node), _LEVELS_NAMED):
        if not one.is_element_node or layout.length_of(one) > _LONGEST_NAMED:
            break
        around.append(one)
    # The names and the words of an element with further amounts say little about this one.
    alone = [node, *(one for one in around[1:] if len(_signed(nodes.text_of(one))) <= len(amounts))]
    names = " ".join(f"{one.tag} {_all_names_of(one)}" for one in alone)
    texts = map(nodes.text_of, reversed(alone))
    text = next((one for one in texts if len(one) < _LONGEST_LABELLED), amounts[0].text)

    # A price stands after the title far more often than before it.
    score = 1 - 0.8 * log2(2 + max(distance, -3 * distance)) - 0.15 * layout.levels_from_title(node)
    if _PRICE_NAMES.search(" ".join(map(_all_names_of, around))):
        score += 3
    elif _PRICE_NAMES.search(text.lower()):
        score += 1.5
    score += sum(weight for pattern, weight in _WEIGHTS.items() if pattern.search(names))
    score -= 2.5 * bool(_SIDE_WORDS.search(text)) + (not amounts[0].sign)
    score -= min(2, 0.25 * len(re.findall(r"[^\W\d]{3,}", amounts[0].text)))

    # The words that mark a former price may be outside its element, as in "Was <b>$20</b>, now <b>$15</b>".
    sentence = next(
        (one for one in map(nodes.text_of, reversed(around)) if len(one) < _LONGEST_LABELLED), text
    )
    in_sentence = _signed(sentence)
    not_paid = {one.found[0] for one in (*in_sentence, *amounts) if is_not_paid(one)}
    not_paid -= {one.found[0] for one in in_sentence if not is_not_paid(one)}
    for index, written in enumerate(amounts):
        price = None
        with suppress(UnclearValue):
            price = price_of(written, locale)
        is_zero = price is not None and price.amount == 0
        # Zero may mean free or unknown. Under the title, it shows that no other amount is the price.
        if not is_zero or score > SCORE_OF_A_PLAIN_PRICE:
            is_old = any(map(is_former, alone)) or written.found[0] in not_paid
            yield ShownPrice(None if is_zero else price, score - 0.1 * index), is_old


def _signed(text: str) -> list[Written]:
    return [one for one in numbers_in(text) if one.sign]


def _all_names_of(node: LexborNode) -> str:
    others = map(node.attrs.sget, ("style", "itemprop", "data-testid", "data-price-type"))
    return " ".join([names_of(node), *others]).lower()
