"""A shop may show a former price beside the new one. The old value is then the wrong one to find."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.candidates import Wanted, holders
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.ranking import Example
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import label_before, signature
from crawler.features.learning.search.values import equal, shape
from crawler.parsing.html.nodes import text_of
from crawler.spiders.spec.fields import Field

_FORMER_WORDS = name_words(
    "old was former previous prev before original orig compare strike strikethrough struck through crossed "
    "rrp msrp uvp del"
)
# These mark a former price only where another stands beside it. Alone, they mark the price itself.
_PERHAPS_FORMER_WORDS = name_words("regular list normal base retail standard")
_SIDE_WORDS = name_words(
    "shipping ship delivery postage freight instalment installment monthly month payment finance klarna "
    "afterpay tax vat fee deposit save saving discount unit per member cart basket related similar"
)
_FORMER_LABEL = re.compile(
    r"\W*(was|before|rrp|msrp|uvp|statt|avant|antes|(old|list|regular|original) price)\b", re.I
)


def is_former(scope: Scope, node: LexborNode, words: frozenset[str] = _FORMER_WORDS) -> bool:
    return any(
        one.tag in ("del", "s", "strike")
        or "line-through" in one.attrs.sget("style")
        or not words.isdisjoint(name_words(f"{one.attrs.sget('class')} {one.attrs.sget('id')}"))
        or (len(text := text_of(one)) < 40 and _amounts_in(one) == 1 and _FORMER_LABEL.match(text))
        for one in [node, *scope.ancestors(node)[:2]]
    )


def wants_current_price(wanted: Wanted, values: Sequence[object]) -> bool:
    """False for a field that is not an amount, and for one that is meant to hold the former price."""
    is_amount = all(
        shape(value) == "number" or re.fullmatch(r"\D{0,4}0\D{0,4}", shape(value)) for value in values
    )
    # Only the selector's last part describes the element. The others may have words such as "product-list".
    last_part = re.split(r"[\s>+~]+", wanted.template.css or "")[-1]
    wants_former_price = (
        name_words(wanted.name) & (_FORMER_WORDS | _PERHAPS_FORMER_WORDS)
        or name_words(last_part) & _FORMER_WORDS
        or re.match(r"(s|del)\b", last_part)
    )
    return is_amount and not wanted.template.is_list and not wants_former_price


def is_side_amount(scope: Scope, node: LexborNode, wanted: Wanted) -> bool:
    """Whether its names, label or text show it to be a delivery charge, an instalment or the like."""
    around = [
        node,
        *(one for one in scope.ancestors(node)[:2] if len(text_of(one)) < 60 and _amounts_in(one) == 1),
    ]
    described = [f"{one.attrs.sget('class')} {one.attrs.sget('id')} {text_of(one)}" for one in around]
    return bool((name_words(" ".join([*described, label_before(node) or ""])) & _SIDE_WORDS) - wanted.hints)


def has_lower_amount_beside(scope: Scope, value: object, wanted: Wanted) -> bool:
    """A style sheet may strike a price through, and leave no other sign than a lower one next to it."""
    return isinstance(value, int | float) and any(
        other.parent is not None
        and other.parent.mem_id == node.parent.mem_id
        and isinstance(price, int | float)
        and value / 3 < price < value
        and not name_words(text_of(other))
        and not is_side_amount(scope, other, wanted)
        for node, field, _ in holders(scope, value, wanted)
        if node.parent and _is_innermost(node, field)
        for other, price in _prices_near(scope, node, field)
    )


def _amounts_in(node: LexborNode) -> int:
    return len(re.findall(r"\d[\d.,]*", text_of(node)))


def with_current_prices(examples: Sequence[Example], wanted: Wanted) -> list[Example]:
    """Where the old value now stands as a former price, the price beside it is wanted instead."""
    places = [
        [node for node, field, _ in holders(scope, value, wanted) if _is_innermost(node, field)]
        for scope, value in examples
    ]
    # Markup may give no sign, but then the new price has the element that the price has on most pages.
    kinds = Counter(kind for nodes in places for kind in set(map(signature, nodes)))
    usual = {kind for kind, count in kinds.items() if count > len(examples) / 2}
    return [
        (scope, _current(scope, value, nodes, wanted.template, usual))
        for (scope, value), nodes in zip(examples, places, strict=True)
    ]


def _is_innermost(node: LexborNode, field: Field) -> bool:
    return not field.attr and bool(re.search(r"\d", node.text(deep=False)))


def _current(
    scope: Scope, value: object, nodes: list[LexborNode], template: Field, usual: set[tuple[str, ...]]
) -> object:
    if any(
        signature(node) in usual and not is_former(scope, node, _FORMER_WORDS | _PERHAPS_FORMER_WORDS)
        for node in nodes
    ):
        return value
    for node in nodes:
        is_marked = is_former(scope, node, _FORMER_WORDS | _PERHAPS_FORMER_WORDS)
        for other, price in _prices_near(scope, node, template):
            if not equal(price, value) and (is_marked or signature(other) in usual):
                return price
    return value


def _prices_near(scope: Scope, node: LexborNode, template: Field) -> list[tuple[LexborNode, object]]:
    """The amounts that are written like this element's, the nearest first."""
    form = replace(template, css=None, xpath="text()", json_ld=None, attr=None, regex=None)
    written = _units(node)
    return [
        (other, price)
        for around in scope.ancestors(node)[:3]
        if len(text_of(around)) < 200
        for other in around.css("*")
        if _units(other) == written and not is_former(scope, other)
        if (price := Scope(scope.page, other).read(form)) is not None and shape(price) != "prose"
    ]


def _units(node: LexborNode) -> tuple[object, ...]:
    """The signs around an element's own number, and whether it has decimals. "-20%" is not a price."""
    text = node.text(deep=False)
    return (
        bool(re.search(r"\d", text)),
        set(re.findall(r"[$€£¥₹%]", text)),
        bool(re.search(r"\d[.,]\d\d\b", text)),
    )
