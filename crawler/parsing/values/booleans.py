"""Reading yes or no, and whether something is in stock."""

import re

from crawler.parsing.values.page_locale import UnclearValue

_YES = "yes y true 1 on ja oui sí si sì sim tak да ano evet はい 是 ✓ ✔ ☑ ✅"
_NO = "no n false 0 off nein non não nee nej nei nie ne нет hayır いいえ 否 ✗ ✘ ✕ × ❌ ☐"
_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_OUT_OF_STOCK = re.compile(
    r"\b(out ?of ?stock|sold ?out|unavailable|discontinued|(not|no longer) (currently )?(available|in stock)"
    r"|ausverkauft|vergriffen|nicht (mehr )?(lieferbar|verfügbar|auf lager|vorrätig)|épuisé|rupture de stock"
    r"|indisponible|(non|no|não|pas) (disponib|disponív|en stock)\w*|agotado|sin stock"
    r"|esgotado|indisponível|esaurito"
    r"|uitverkocht|niet (op voorraad|leverbaar)|niedostępny|нет в наличии"
    r"|hết hàng|0 in stock|niet meer op voorraad|plus (en stock|disponible)"
    r"|sem estoque|fuera de stock|не в наличии)\b",
    re.IGNORECASE,
)
_IN_STOCK = re.compile(
    r"\b(in ?stock|available|auf lager|lagernd|lieferbar|verfügbar|vorrätig|en stock"
    r"|disponible|disponível|em estoque"
    r"|disponibile|op voorraad|dostępny|в наличии|còn hàng)\b",
    re.IGNORECASE,
)
# Any other word beside those may deny them or speak of the future, as in "niet meer op voorraad".
_HARMLESS_WORDS = re.compile(
    r"\b([1-9]\d*|only|left|now|still|currently|is|item|items|units?|pcs|pieces|availability|stock|status|online|and"
    r"|ready|to|ship|order|sofort|noch|nur|stück|verfügbarkeit|plus de|unidades|есть)\b",
    re.IGNORECASE,
)


def read_boolean(text: str) -> bool | None:
    if not (word := text.strip(" .!\ufe0f").casefold()):
        return None
    if (answer := _WORDS.get(word, is_in_stock(text))) is None:
        raise UnclearValue(f'"{text[:60]}" says neither yes nor no')
    return answer


def is_in_stock(text: str) -> bool | None:
    if _OUT_OF_STOCK.search(text):
        return False
    others, count = _IN_STOCK.subn("", text)
    return True if count and not re.search(r"\w", _HARMLESS_WORDS.sub("", others)) else None
