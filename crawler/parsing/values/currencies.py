"""The signs and codes of currencies, and which currency a sign means on a page."""

import re

from crawler.parsing.values.page_locale import PageLocale

_ONE_MEANING = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₽": "RUB",
    "₩": "KRW",
    "₺": "TRY",
    "₴": "UAH",
    "₪": "ILS",
    "₫": "VND",
    "đ": "VND",
    "vnđ": "VND",
    "฿": "THB",
    "₱": "PHP",
    "₦": "NGN",
    "₸": "KZT",
    "₾": "GEL",
    "us$": "USD",
    "r$": "BRL",
    "a$": "AUD",
    "au$": "AUD",
    "ca$": "CAD",
    "c$": "CAD",
    "cdn$": "CAD",
    "nz$": "NZD",
    "hk$": "HKD",
    "s$": "SGD",
    "sg$": "SGD",
    "mx$": "MXN",
    "nt$": "TWD",
    "zł": "PLN",
    "kč": "CZK",
    "грн": "UAH",
    "лв": "BGN",
    "円": "JPY",
    "원": "KRW",
    "euro": "EUR",
    "euros": "EUR",
}
# By sign: the currencies that it stands for. The first counts on a page that names no country.
_SEVERAL_MEANINGS: dict[str, tuple[str | None, ...]] = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU", "BRL"),
    "¥": (None, "JPY", "CNY"),
    "元": (None, "CNY", "TWD"),
    "kr": (None, "SEK", "NOK", "DKK", "ISK"),
    "lei": ("RON", "MDL"),
    "лей": ("MDL", "RON"),
    "руб": ("RUB", "BYN"),
    "Rs": (None, "INR", "PKR", "LKR", "NPR"),
    "Fr": (None, "CHF"),
    "Ft": (None, "HUF"),
    "TL": (None, "TRY"),
    "RM": (None, "MYR"),
    "Rp": (None, "IDR"),
    "DT": (None, "TND"),
}
# The codes that are also words or units, such as ALL, TOP and CUP, are left out.
_CODES = (
    *"AED ARS AUD BDT BGN BHD BRL BYN CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GEL HKD".split(),  # noqa: SIM905
    *"HRK HUF IDR ILS INR ISK JOD JPY KES KRW KWD KZT LKR MAD MDL MXN MYR NGN NOK NPR".split(),  # noqa: SIM905
    *"NZD OMR PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TND TRY TWD UAH USD UYU".split(),  # noqa: SIM905
    *"VND ZAR".split(),  # noqa: SIM905
)
_MEANINGS = {sign.lower(): codes for sign, codes in _SEVERAL_MEANINGS.items()}


def _pattern(sign: str) -> str:
    """A sign of letters must be a word of its own, though it may touch its number."""
    is_word = sign[0].isalpha() and sign not in "円元원"
    letters = re.escape(sign).replace(r"\$", r" ?\$" if sign.lower() in ("us$", "au$", "cdn$") else r"\$")
    # Codes and the shortest signs are told from words and units by their letter case.
    cased = letters if sign in _CODES or (len(sign) == 2 and sign[0].isupper()) else f"(?i:{letters})"
    return rf"(?<![^\W\d]){cased}(?![^\W\d])" if is_word else cased


_ALL_SIGNS = sorted([*_ONE_MEANING, *_SEVERAL_MEANINGS, *_CODES], key=len, reverse=True)
SIGN = f"(?:{'|'.join(map(_pattern, _ALL_SIGNS))})"
_WITH_THREE_DECIMALS = frozenset({"BHD", "DT", "JOD", "KWD", "OMR", "TND"})


def has_three_decimals(sign: str) -> bool:
    return sign in _WITH_THREE_DECIMALS


def code_of(sign: str, locale: PageLocale) -> str | None:
    """The ISO 4217 code, or None if the sign could mean several currencies here."""
    key = sign.replace(" ", "").lower()
    if not (codes := _MEANINGS.get(key)):
        return _ONE_MEANING.get(key, sign.upper())
    if locale.currency and locale.currency in codes:
        return locale.currency
    # This is slow to import, and most spiders never need it.
    from babel.core import get_global
    from babel.numbers import get_territory_currencies

    likeliest = get_global("likely_subtags").get(locale.language or "", "").rpartition("_")[2]
    for country in filter(None, (locale.domain_country, locale.tagged_country, likeliest)):
        if found := [code for code in get_territory_currencies(country) if code in codes]:
            return found[0]
    # In Spanish, "$" may be the dollar or the peso of one of several countries.
    return None if key == "$" and locale.language == "es" else codes[0]
