"""The methods with which a page and its elements read typed values.

Each imports its reader on first use, since compiling their patterns would delay the start of every command.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable
from types import EllipsisType
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborNode

from crawler.errors import UsageError
from crawler.parsing.html import nodes

if TYPE_CHECKING:
    from crawler.parsing.values.page_locale import PageLocale
    from crawler.parsing.values.prices import Price

# None is a text that was not found, as `attr` gives it, and so the default must be something else.
Text = str | EllipsisType | None


class TypedReaders:
    """Each reads the first match of `css`, or else `text`, or else all that is here.

    It gives None if there is no such value, and raises ValueError if the value could be read in two ways.
    """

    _node: LexborNode
    _locale: PageLocale

    def number(
        self, css: str | None = None, *, text: Text = ..., decimal: str | None = None
    ) -> int | float | None:
        """The first number, read by the page's language unless `decimal` gives the decimal mark."""
        from crawler.parsing.values.element_texts import number_text
        from crawler.parsing.values.numbers import read_number

        _check("decimal", decimal, (".", ","))
        return read_number(self._text_for(css, text, number_text), self._locale, decimal)

    def price(self, css: str | None = None, *, text: Text = ..., decimal: str | None = None) -> Price | None:
        """The amount to pay and its currency. A former price beside it is passed over."""
        from crawler.parsing.values.element_texts import number_text
        from crawler.parsing.values.prices import read_price

        _check("decimal", decimal, (".", ","))
        return read_price(self._text_for(css, text, number_text), self._locale, decimal)

    def date(
        self, css: str | None = None, *, text: Text = ..., order: str | None = None
    ) -> datetime.date | None:
        """The first date. For one in digits, `order` is "DMY", "MDY" or "YMD"."""
        from crawler.parsing.values.dates import ORDERS, read_date
        from crawler.parsing.values.element_texts import date_text

        _check("order", order, ORDERS)
        return read_date(self._text_for(css, text, date_text), self._locale, order)

    def boolean(self, css: str | None = None, *, text: Text = ...) -> bool | None:
        """Yes or no, also from a tick or from words such as "sold out"."""
        from crawler.parsing.values.booleans import read_boolean

        return read_boolean(
            self._text_for(css, text, lambda node: nodes.text_of(node) or nodes.alt_text(node))
        )

    def _text_for(self, css: str | None, text: Text, text_of: Callable[[LexborNode], str]) -> str:
        if text is not ...:
            return nodes.collapse_whitespace("" if text is None else str(text))
        node = self._node if css is None else nodes.find_first(self._node, css)
        return "" if node is None else text_of(node)


def _check(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
