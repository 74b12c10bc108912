"""The text of an element for a reader of values, to which the markup can mean more than the words."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.values.currencies import SIGN
from crawler.parsing.values.numbers import RAISED

_RAISED = 'sup, small, [class*="cents" i], [class*="fraction" i], [class*="decimal" i], [class*="sup" i]'
_DIGITS = re.compile(r"[.,]? ?\d\d?(?: ?\D{0,4})")
_STRUCK_TAGS = frozenset({"del", "s", "strike"})
# These are whole words of a class, or joined to "price" as in "oldprice".
_FORMER_NAMES = re.compile(
    r"(?:(?<![a-z])|(?<=price))(old|was|strike\w*|stroke\w*|line-?through|crossed\w*|compare\w*|rrp|msrp|uvp"
    r"|before|original|previous|former|barr[ée]|pseudo|list(?=[-_]?price))(?=price|preis|[^a-z]|$)"
)
# Shops put each product's categories and tags among its classes, where they say nothing of an element.
_TAXONOMY = re.compile(r"(?<!\S)(product_)?(cat|category|tag|brand)-\S+")
_FOR_SCREEN_READERS = ".screen-reader-text, .sr-only, .visually-hidden"
_LONGEST_PRICE = 200


def names_of(node: LexborNode) -> str:
    """An element's classes and its id, in lower case."""
    names = f"{node.attrs.sget('class')} {node.attrs.sget('id')}".lower() if node.is_element_node else ""
    return _TAXONOMY.sub("", names)


def is_former(node: LexborNode) -> bool:
    """Whether the element is struck through, or named as a former price."""
    names = f"{names_of(node)} {node.attrs.sget('style')} {node.attrs.sget('data-price-type')}".lower()
    return node.tag in _STRUCK_TAGS or bool(_FORMER_NAMES.search(names))


def number_text(node: LexborNode, *, with_former: bool = False) -> str:
    """Cents that are set apart are marked. A former price is left out, if there is another."""
    text = nodes.text_of(node)
    if len(text) > _LONGEST_PRICE or not nodes.find_first(node, "*"):
        return text
    copy = node.clone()
    inner = nodes.find_all(copy, "*")
    has_sign = bool(re.search(SIGN, text))
    for cents in nodes.outermost([one for one in inner if _holds_cents(one, is_money=has_sign)]):
        cents.insert_before(RAISED)
    whole = nodes.text_of(copy)
    if with_former or not (former := list(filter(is_former, inner))):
        return whole
    # These repeat both prices in a sentence.
    nodes.remove([*former, *nodes.find_all(copy, _FOR_SCREEN_READERS)])
    rest = nodes.text_of(copy)
    return rest if any(map(str.isdigit, rest)) else whole


def _holds_cents(node: LexborNode, *, is_money: bool) -> bool:
    if not _DIGITS.fullmatch(text := nodes.text_of(node)):
        return False
    before = node.prev
    touches_digit = before is not None and (before.text_content or before.text() or " ")[-1].isdigit()
    return node.css_matches(_RAISED) or (is_money and touches_digit and len(text) == 2)


def date_text(node: LexborNode) -> str:
    """A <time> has its date in full, whatever it shows."""
    time = node.css_first("time[datetime]")
    stamp = time.attrs.sget("datetime") if time else ""
    return stamp if re.match(r"\s*\d{4}-\d\d-\d\d", stamp) else nodes.text_of(node)
