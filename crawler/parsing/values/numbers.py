"""Finding the numbers in a text, and telling a decimal mark from the mark that groups thousands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING
from unicodedata import normalize

from crawler.parsing.values import currencies
from crawler.parsing.values.page_locale import PageLocale, UnclearValue

if TYPE_CHECKING:
    from babel import Locale

# This stands in a text before digits that the page shows raised or smaller, as the cents of a price.
RAISED = "\u2396"
_NUMBER = re.compile(
    rf"""
    (?P<minus> (?<!\w) -                           # the hyphen in SKU-12 is not a minus sign
        (?: [A-Z]{{0,2}} [$€£¥₹₽₩₺₴₪₫฿] [ ]? )?
    )?
    (?P<digits>
        (?: (?<![\w.,]) [.,] )?                    # .5, but not Rs.500
        # A space groups only whole threes, and not the digits of a size, as in "5 100g bars".
        (?: \d{{1,3}} (?: [ ]\d{{3}} (?![\dg]|ml) )+ | \d+ )
        (?: [.,'’] \d+ )*
    )
    (?: (?P<exponent> [eE] [-+]? \d{{1,2}} \b )
      | (?P<between> [ ]?[.,€$]?[ ]? ) {RAISED} [ ]? (?P<mark> [.,]? ) (?P<raised> -?\d+ )
      | [ ]? (?P<fraction> [¼-¾⅐-⅞] | (?<=[ ]) [1-7][/⁄][2-8] (?![\d/]) )
    )?
    """,
    re.VERBOSE,
)
# French has "12€99" for 12.99 euros.
_CENTS_AFTER_SIGN = re.compile(r"(?<=\d)(€(?=\d\d(?![\d.,]| ?[€%]))| ?€ (?=\d\d$))")
# As in "1万2000", where one number has several parts.
_IN_PARTS = re.compile(r"\d[万萬億亿만억] ?\d")
_SIGN_BEFORE = re.compile(rf"({currencies.SIGN})\.?[ {RAISED}]*$")
_SIGN_AFTER = re.compile(rf"(?:[.,]-+)?[ {RAISED}]*({currencies.SIGN})")
_WORD_AFTER = re.compile(r"( ?)([万萬億亿만억]|[^\W\d]++(?!-))")
# The minus signs, separators and spaces of other writing systems and of typesetting.
_TO_ASCII = str.maketrans("−–‑－．，＄￥٫٬\u00a0\u2009\u202f", "----.,$¥.,   ")
_WELL_FORMED = re.compile(r"(\d*|(?!0)\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?")
_COULD_BE_EITHER = re.compile(r"(?!0)\d{1,3}([.,])\d{3}")
_MAX_DIGITS = 100
_POWERS = {"k": 3, "K": 3, "M": 6, "bn": 9, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
# After other numbers, these are metres and bytes.
_POWERS_OF_MONEY = {"m": 6, "b": 9, "B": 9}


@dataclass(frozen=True)
class Written:
    """A number as a text has it. Reading its value may fail."""

    text: str
    found: re.Match[str]
    # The sign or the code of the currency beside it.
    sign: str | None
    is_sign_first: bool

    def value(self, locale: PageLocale, decimal: str | None = None, *, is_money: bool = False) -> int | float:
        found, is_money = self.found, is_money or bool(self.sign)
        digits = re.sub("[ '’]", "'", found["digits"])
        mark = decimal or self._decimal_mark(digits, locale)
        plain = digits.translate(str.maketrans(".,'", ",.," if mark == "," else ".,,"))
        if len(plain) > _MAX_DIGITS or not _WELL_FORMED.fullmatch(plain):
            raise self._unclear(
                f'is not a number with "{decimal}" as its decimal mark' if decimal else "is not a number"
            )
        if _IN_PARTS.search(self.text, max(0, found.start() - 3), found.end() + 3):
            raise self._unclear("is only a part of a number")
        plain = plain.replace(",", "") + (found["exponent"] or "")
        if found["raised"] and "." not in plain:
            plain += f".{self._cents(is_money)}"
        number: int | float = int(plain) if plain.isdecimal() else float(plain)
        if fraction := found["fraction"]:
            number += float(Fraction(normalize("NFKC", fraction).replace("⁄", "/")))
        elif power := self._power(plain, locale, is_money):
            scaled = Decimal(plain).scaleb(power)
            number = int(scaled) if scaled == int(scaled) else float(scaled)
        return -number if found["minus"] else number

    def _cents(self, is_money: bool) -> str:
        found = self.found
        if found["mark"] or found["between"].strip() or (is_money and len(found["raised"]) == 2):
            return found["raised"].lstrip("-")
        raise self._unclear("has raised digits, which may be decimals, a power or a footnote")

    def _decimal_mark(self, digits: str, locale: PageLocale) -> str:
        marks: list[str] = re.findall("[.,]", digits)
        if not marks:
            return "."
        other = "," if marks[-1] == "." else "."
        if len(marks) > 1 and other not in marks:
            return other
        if not _COULD_BE_EITHER.fullmatch(digits):
            return marks[-1]
        return other if self.found["raised"] or self._groups_thousands(marks[-1], locale) else marks[-1]

    def _groups_thousands(self, mark: str, locale: PageLocale) -> bool:
        """Few prices have three decimals. After a sign the comma usually groups, and before one the point."""
        if self.sign and currencies.has_three_decimals(self.sign):
            return False
        decimal, group = _marks_of(locale.conventions) if locale.language else (None, None)
        is_grouped_money = bool(self.sign) and (mark == ",") == self.is_sign_first
        if mark == decimal and not is_grouped_money:
            return False
        if mark == group or (mark != decimal and self.sign and (decimal or is_grouped_money)):
            return True
        why = (
            f'the page\'s language, "{locale.language}", does not settle'
            if decimal
            else "the page names no language to settle"
        )
        raise self._unclear(f'could be read in two ways, and {why} whether "{mark}" is the decimal mark')

    def _power(self, plain: str, locale: PageLocale, is_money: bool) -> int:
        """As in "1.2k". A longer number before such a letter is a measure, as "2700K" is."""
        after = _WORD_AFTER.match(self.text, self.found.end())
        if not after or self.found["exponent"]:
            return 0
        space, word = after.groups()
        if len(word) == 1 and word.isascii():
            is_last = after.end() == len(self.text)
            is_count = len(plain.partition(".")[0]) <= 3 and (not space or (is_money and is_last))
            return (_POWERS | (_POWERS_OF_MONEY if is_money else {})).get(word, 0) if is_count else 0
        own = _powers_of(locale.conventions) if locale.language else {}
        return own.get(word.lower()) or _POWERS.get(word.lower(), 0)

    def _unclear(self, problem: str) -> UnclearValue:
        return UnclearValue(f'"{self.found[0][:40].replace(RAISED, "^")}" {problem}')


def numbers_in(text: str) -> Iterator[Written]:
    text = _CENTS_AFTER_SIGN.sub(f"€{RAISED}", text.translate(_TO_ASCII))
    taken_until = 0
    for found in _NUMBER.finditer(text):
        start = found.start("digits")
        before = _SIGN_BEFORE.search(text, max(taken_until, start - 8), start)
        after = _SIGN_AFTER.match(text, found.end())
        if found["between"] and (inner := found["between"].strip(" .,")):
            yield Written(text, found, inner, is_sign_first=False)
        elif before:
            # In "$5 CAD", the code says more than the sign.
            has_code = after and after[1].isascii() and len(after[1]) == 3 and after[1].isupper()
            yield Written(text, found, after[1] if after and has_code else before[1], is_sign_first=True)
        # In "2 $5", the sign belongs to the second number.
        elif after and not text[after.end() : after.end() + 1].isdigit():
            taken_until = after.end()
            yield Written(text, found, after[1], is_sign_first=False)
        else:
            yield Written(text, found, None, is_sign_first=False)


def read_number(text: str, locale: PageLocale, decimal: str | None = None) -> int | float | None:
    """The first number in the text."""
    return next((written.value(locale, decimal) for written in numbers_in(text)), None)


def _marks_of(conventions: "Locale | None") -> tuple[str | None, str | None]:
    symbols = conventions.number_symbols["latn"] if conventions else {}
    return symbols.get("decimal"), symbols.get("group")


@lru_cache(50)
def _powers_of(conventions: "Locale | None") -> dict[str, int]:
    """The language's words and abbreviations for thousands, millions and so on, from the Unicode CLDR."""
    powers = {}
    for formats in conventions.compact_decimal_formats.values() if conventions else ():
        for patterns in formats.values():
            for number, pattern in patterns.items():
                if found := re.fullmatch(r"(0+)\s?([^\W\d]+)('\.')?", pattern.pattern):
                    powers[found[2].lower()] = len(number) - len(found[1])
    # On a German page, "Bio" is far more often organic than a trillion.
    return {word: power for word, power in powers.items() if word != "bio"}
