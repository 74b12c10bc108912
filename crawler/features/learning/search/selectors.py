"""The CSS selectors that could find an element. The lower one's cost, the longer it should last."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawler.features.learning.search import names
from crawler.features.learning.search.scope import MANY_SIBLINGS, Scope
from crawler.parsing.html.nodes import text_of

Selector = tuple[str, float]

# What each kind of selector costs. Only the order and the rough distances between these matter.
STRUCTURED_DATA = 1.0
_ID, _CLASS, _LABEL, _UTILITY_CLASS, _POSITION, _GENERATED_NAME, _WHOLE_PATH = (
    1.8,
    2.2,
    3.0,
    6.0,
    8.0,
    10.0,
    25.0,
)
# A name that has a word of the field's name or its old selector costs this much less.
HINT_BONUS = 0.7
_TAGS = {"h1": 1.6, "main": 2.5, "article": 2.8, "time": 2.5, "title": 4.0, "div": 6.0, "span": 6.0}
_OTHER_TAG = 4.0
_TEST_ATTRIBUTES = (
    "data-testid",
    "data-test",
    "data-test-id",
    "data-qa",
    "data-cy",
    "data-component",
    "data-field",
)
_LABEL_TAGS = frozenset({"dt", "th", "label", "strong", "b", "legend", "caption", "summary"})
_HEADINGS = frozenset({"h2", "h3", "h4", "h5", "h6"})
_MAX_LABEL_LENGTH, _MAX_LEVELS = 40, 8
# What a selector costs more if it misses all that is wanted, and if it finds as much again that is not.
_MISSED_COST, _UNWANTED_COST = 300, 100


@dataclass(frozen=True)
class Selectors:
    scope: Scope
    # The words of the field's name and of its old selector.
    hints: frozenset[str]
    # Whether many elements are wanted, so that the element's own id and position are of no use.
    is_for_many: bool

    def of(self, node: LexborNode) -> list[Selector]:
        own = self._simple(node, with_id=not self.is_for_many)[:4]
        above = [one for one in self.scope.ancestors(node) if not self._is_scope(one)]
        found = [*own, *self._labelled(node, own)]
        tails = [*own[:2], (str(node.tag), _TAGS.get(str(node.tag), _OTHER_TAG))]
        if not self.is_for_many:
            tails += [(css, _POSITION) for css in _positions(node) if not self.scope.is_one_of_many(node)]
            # This finds a price whether it stands alone or after a former one.
            tails.append((":last-child:not(:has(*))", _POSITION + 1))
            found += [tail for tail in tails if self.scope.row or tail[0].startswith("h")]
        for level, ancestor in enumerate(above[:_MAX_LEVELS]):
            simple = self._simple(ancestor, with_id=True)[:2]
            heads = simple + self._labelled(ancestor, [(str(ancestor.tag), 0)])
            if level < 2 and not self.scope.is_one_of_many(ancestor):
                heads += [(css, _POSITION + 2) for css in _positions(ancestor)[:1]]
            between = " > ".join(["", *(str(one.tag) for one in reversed(above[:level])), ""])
            for head, head_cost in heads:
                for tail, tail_cost in tails:
                    # One good name carries a selector, so the weaker half counts for little.
                    low, high = sorted((head_cost, tail_cost))
                    cost = low + (high if high >= _POSITION else 0.25 * high + 0.3) + 0.1 * level
                    found.append((f"{head} {tail}", cost))
                    if level < 3:
                        found.append((f"{head}{between}{tail}", cost + 0.3 + 0.2 * level))
        return [*found, (self._path(node, above), _WHOLE_PATH)]

    def _is_scope(self, node: LexborNode) -> bool:
        # A <body> has classes for the page's category and the like, which differ from page to page.
        return node.mem_id == self.scope.node.mem_id or node.tag in ("html", "head", "body")

    def _simple(self, node: LexborNode, *, with_id: bool) -> list[Selector]:
        """The selectors that look at this element alone, the cheapest first."""
        tag, attributes = str(node.tag), node.attributes
        tag = tag if names.is_plain(tag) else "*"
        found: list[Selector] = [(tag, _TAGS.get(tag, _OTHER_TAG))]
        if tag == "tr":
            found = [("tr:has(td)", _OTHER_TAG)]
        for name in ("itemprop", "property", *(("name",) if tag == "meta" else ()), "rel", *_TEST_ATTRIBUTES):
            if (value := attributes.get(name)) and not names.is_generated(value):
                cost = STRUCTURED_DATA if name == "itemprop" else _ID
                start = tag if tag in ("meta", "a", "link") else ""
                found.append((f"{start}[{name}={_quoted(value)}]", cost - self._bonus(value) / 2))
        if with_id and names.is_plain(id := attributes.get("id") or "") and not re.search(r"\d", id):
            # A heading's id is often made from its text.
            is_own_text = len(names.name_words(id)) > 1 and names.name_words(id) <= names.name_words(
                node.text()[:200]
            )
            cost = (
                _GENERATED_NAME if names.is_generated(id) or (is_own_text and len(node.text()) < 200) else _ID
            )
            found.append((f"#{id}", cost - self._bonus(id)))
        for name in filter(names.is_plain, (attributes.get("class") or "").split()):
            css, cost = f".{name}", _UTILITY_CLASS if names.is_utility(name) else _CLASS
            if stem := names.stem(name):
                css, cost = f"[class*={_quoted(stem)}]", _CLASS + 1
            elif names.is_generated(name):
                cost = _GENERATED_NAME
            cost += len(name) / 200 - self._bonus(name)
            found += [(css, cost), (tag + css, cost + 0.2)]
        return sorted(found, key=lambda selector: selector[1])

    def _bonus(self, name: str) -> float:
        return HINT_BONUS if self.hints & names.name_words(name) else 0

    def _labelled(self, node: LexborNode, own: list[Selector]) -> list[Selector]:
        """Selectors that start at a label just before the element, such as a <dt> or a heading."""
        found = []
        for distance, before in enumerate(_siblings_before(node)):
            label = label_text(before)
            if label and (before.tag not in _HEADINGS or self.is_for_many or self._bonus(label)):
                head = f"{before.tag}{_containing(before, label)}"
                cost = _LABEL - self._bonus(label) + distance
                found += [(f"{head} {'~' if distance else '+'} {node.tag}", cost)]
                found += [(f"{head} ~ {css}", cost + 1) for css, _ in own[:1] if self.is_for_many]
                break
        return found

    def _path(self, node: LexborNode, above: list[LexborNode]) -> str:
        steps = [
            str(one.tag) if self.is_for_many and self.scope.is_one_of_many(one) else _positions(one)[0]
            for one in reversed(above)
        ]
        return " > ".join([*steps, str(node.tag) if self.is_for_many else _positions(node)[0]])


def label_text(node: LexborNode) -> str | None:
    """The element's text, if it looks like the label of what follows it."""
    text = text_of(node)
    if not 1 < len(text) <= _MAX_LABEL_LENGTH or re.search(r"\d", text) or not names.is_plain(str(node.tag)):
        return None
    is_first_cell = node.tag == "td" and not any(_siblings_before(node)) and len(_siblings(node)) == 2
    is_named = not names.name_words(node.attrs.sget("class")).isdisjoint({"label", "key", "heading"})
    is_label = node.tag in _LABEL_TAGS | _HEADINGS or text.endswith(":") or is_first_cell or is_named
    return text if is_label else None


def label_before(node: LexborNode) -> str | None:
    return next((label_text(before) for before in _siblings_before(node)), None)


def _containing(node: LexborNode, label: str) -> str:
    """:lexbor-contains sees only an element's own text, and not that of its children."""
    test = f":lexbor-contains({_quoted(label.rstrip(': '))})"
    return test if label.rstrip(": ") in node.text(deep=False) else f":has({test})"


def _siblings(node: LexborNode) -> list[LexborNode]:
    return [one for one in node.parent.iter() if one.is_element_node] if node.parent else [node]


def _siblings_before(node: LexborNode) -> Iterator[LexborNode]:
    """The two nearest, the nearest first."""
    count, before = 0, node.prev
    while before is not None and count < 2:
        if before.is_element_node:
            count += 1
            yield before
        before = before.prev


def _positions(node: LexborNode) -> list[str]:
    same = [one.mem_id for one in _siblings(node) if one.tag == node.tag]
    tag, place = str(node.tag).replace(":", "\\:"), same.index(node.mem_id) + 1
    found = [
        f"{tag}:first-of-type" if place == 1 and len(same) > MANY_SIBLINGS else f"{tag}:nth-of-type({place})"
    ]
    return [*found, f"{tag}:last-of-type"] if same[-1] == node.mem_id else found


def _quoted(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False)


def signature(node: LexborNode) -> tuple[str, ...]:
    """What elements of one kind have in common: the tag, and the classes that are not numbered."""
    classes = (
        name for name in node.attrs.sget("class").split() if not re.search(r"[-_]\d+$|^(odd|even)$", name)
    )
    return (str(node.tag), *sorted(classes))


def best_fitting(
    costs: Mapping[str, float], wanted: Set[object], found_by: Callable[[str], Set[object]], max_tried: int
) -> str:
    """The cheapest of these selectors that finds what is wanted, and as little else as may be."""

    def rank(css: str) -> float:
        found = found_by(css)
        mismatch = _MISSED_COST * len(wanted - found) + _UNWANTED_COST * len(found - wanted)
        return costs[css] + mismatch / len(wanted)

    return min(sorted(costs, key=costs.__getitem__)[:max_tried], key=rank)
