"""The text of an element for a reader of values, to which the markup can mean more than the words."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.values.numbers import RAISED

_RAISED = 'sup, small, [class*="cents" i], [class*="fraction" i], [class*="decimal" i], [class*="sup" i]'
STRUCK = 'del, s, strike, [style*="line-through"], .line-through'
_DIGITS = re.compile(r"[.,]? ?\d\d?(?: ?\D{0,4})")


def number_text(node: LexborNode, *, is_price: bool = False) -> str:
    """Raised digits are marked. A price that is struck through is left out, if there is another."""
    if not nodes.find_first(node, f":is({_RAISED}, {STRUCK})"):
        return nodes.text_of(node)
    copy = node.clone()
    for raised in nodes.outermost(nodes.find_all(copy, _RAISED)):
        if is_raised(raised):
            raised.insert_before(RAISED)
    whole = nodes.text_of(copy)
    if is_price:
        nodes.remove(nodes.find_all(copy, STRUCK))
    rest = nodes.text_of(copy)
    return rest if any(map(str.isdigit, rest)) else whole


def is_raised(node: LexborNode) -> bool:
    return bool(_DIGITS.fullmatch(nodes.text_of(node))) and node.css_matches(_RAISED)


def date_text(node: LexborNode) -> str:
    """A <time> has its date in full, whatever it shows."""
    time = node.css_first("time[datetime]")
    stamp = time.attrs.sget("datetime") if time else ""
    return stamp if re.match(r"\s*\d{4}-\d\d-\d\d", stamp) else nodes.text_of(node)
