"""Reading the price that is to be paid from a text, which may also have a former one."""

import re
from dataclasses import dataclass

from crawler.parsing.values import currencies
from crawler.parsing.values.numbers import Written, numbers_in
from crawler.parsing.values.page_locale import PageLocale

# The words before an amount that is not paid, such as a former price or a saving.
_NOT_PAID = re.compile(
    r"\b(was|before|rrp|msrp|srp|retail|uvp|uve|statt|bisher|vorher|avant|au lieu de|antes|ранее|"
    r"(old|list|original|retail|previous|market|regular) price|compare( at)?|reg|orig|"
    r"saves?|savings?|sparen|ersparnis|économisez|ahorras?|economize|risparmi|экономия)\b\W{0,4}$",
    re.IGNORECASE,
)
# The words between a former amount and the present one, as in "de R$ 20 por R$ 15".
_THEN = re.compile(
    rf"\W{{0,5}}(?i:por|voor|now|jetzt|nur|ahora|agora|ora|nu)\W{{1,2}}?"
    rf"({currencies.SIGN} ?\d|[\d.,]+ ?{currencies.SIGN})"
)
_SMALL_UNIT = re.compile(r"p\b|¢")
_SIGN_OF_SMALL_UNIT = {"p": "£", "¢": "$"}


@dataclass(frozen=True)
class Price:
    amount: float
    # An ISO 4217 code. None if the text has no sign, or one that could mean several currencies.
    currency: str | None


def read_price(text: str, locale: PageLocale, decimal: str | None = None) -> Price | None:
    """The first amount with a currency or, if there is none, the first number that is no percentage."""
    numbers = [
        one for one in numbers_in(text) if not one.text[one.found.end() :][:2].lstrip().startswith("%")
    ]
    amounts = [one for one in numbers if one.sign] or numbers
    written = next((one for one in amounts if not is_not_paid(one)), amounts[0] if amounts else None)
    return price_of(written, locale, decimal) if written else None


def price_of(written: Written, locale: PageLocale, decimal: str | None = None) -> Price:
    amount, sign = float(written.value(locale, decimal, is_money=True)), written.sign
    if not sign and (unit := _SMALL_UNIT.match(written.text, written.found.end())):
        amount, sign = round(amount / 100, 4), _SIGN_OF_SMALL_UNIT[unit[0]]
    return Price(amount, currencies.code_of(sign, locale) if sign else locale.currency)


def is_not_paid(written: Written) -> bool:
    start = written.found.start()
    before = written.text[max(0, start - 30) : start]
    if written.sign and written.is_sign_first:
        before = before.rpartition(written.sign)[0] or before
    return bool(_NOT_PAID.search(before) or _THEN.match(written.text, written.found.end()))
