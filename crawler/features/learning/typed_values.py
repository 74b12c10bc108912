"""What a value that a person typed may mean, and what to say if the page does not have it."""

import re
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import is_url
from crawler.parsing.html.nodes import collapse_whitespace
from crawler.spiders.spec.fields import Field

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₽₩₺₴₪₫฿]|USD|EUR|GBP|CHF|kr\.?|zł)"
# A code such as 00417 or a barcode stays text, since a number would lose its zeros or its last digits.
_AMOUNT = re.compile(
    rf"-?{_CURRENCY}?\s?(?!0\d|\d{{12}})(\d+|\d{{1,3}}([.,'\s]\d{{3}})+)([.,]\d+)?\s?{_CURRENCY}?"
)

TEXT = Field("", None)


def meanings(texts: list[str], scope: Scope) -> list[tuple[Field, list[Any]]]:
    """Each type that the texts could have, with their values as that type. The likeliest is first."""
    found: list[tuple[Field, list[Any]]] = []
    if all(is_url(text) or re.fullmatch(r"\.{0,2}/\S+", text) for text in texts):
        found.append((replace(TEXT, type="url"), [scope.page.resolve(text) for text in texts]))
    if all(_AMOUNT.fullmatch(text.strip()) for text in texts):
        # No price has three decimals, so in "1.299 €" the point groups thousands.
        groups_with_point = any(
            re.search(_CURRENCY, text) and re.search(r"\.\d{3}(?!\d)", text) for text in texts
        )
        # A field needs no decimal mark of its own on a page whose language gives the same values.
        marks = [*([None] if scope.page.metadata.language else []), *(",." if groups_with_point else ".,")]
        for decimal in marks:
            with suppress(ValueError):
                numbers = [scope.page.number(text=text, decimal=decimal) for text in texts]
                found.append((replace(TEXT, type="number", decimal=decimal), numbers))
    return [*found, (TEXT, texts)]


def nearest_text(text: str, scope: Scope) -> str | None:
    elements = scope.select("body *:not(script, style)")
    texts = {collapse_whitespace(node.text(deep=False))[:200] for node in elements} - {""}
    return next(iter(get_close_matches(text[:200], sorted(texts), n=1, cutoff=0.2)), None)
