"""Finding a field whose values have all changed, by their shape and by what is around them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from crawler.features.learning.mending.former_prices import is_former, is_side_amount
from crawler.features.learning.search.candidates import Wanted, evenly_sampled
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.ranking import Example, trials
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import label_before
from crawler.features.learning.search.values import equal, folded, is_prose, listed, shape, words
from crawler.parsing.content import json_ld
from crawler.parsing.html.nodes import text_of
from crawler.spiders.spec.fields import Field

_PAGES = 8
# Where a list may be, with {0} for a word of its name. The surest is first.
_NAMED_LISTS = (
    '[itemprop*="{0}" i]',
    ':is([class*="{0}" i], [id*="{0}" i]) > :is(ul, ol) > li, :is(ul, ol)[class*="{0}" i] > li',
    'li[class*="{0}" i]',
    ':is(h2, h3, h4):lexbor-contains("{0}" i) + :is(ul, ol) > li',
)
# A selector that costs more than this leans on positions or generated names, so a redesign may have moved it.
_MAX_STABLE_COST = 5.0


# Gives the old page of the example with this index, if it is archived.
OldPages = Callable[[int], Scope | None]


def from_surroundings(examples: Sequence[Example], load_old: OldPages, wanted: Wanted) -> Field | None:
    chosen = evenly_sampled(list(range(len(examples))), _PAGES)
    new = [examples[index] for index in chosen]
    old = [(page, examples[index][1]) for index in chosen if (page := load_old(index))]
    exact = replace(wanted, may_differ=False)
    other_selectors = [
        trial.field
        for trial in (trials(old, exact) if old else ())
        if trial.agreement > 0.9 and trial.cost <= _MAX_STABLE_COST and _is_specific(trial.field)
    ]
    was_heading = bool(old) and all(_is_in_title(page, value) for page, value in old)

    def guess(scope: Scope, value: object) -> Any:
        return (
            (_main_heading(scope) if was_heading else None)
            or _by_other_selectors(scope, value, other_selectors)
            or (
                _named_list(scope, value, wanted)
                if isinstance(value, list)
                else _by_names(scope, value, wanted)
            )
        )

    guesses = [(scope, found) for scope, value in new if (found := guess(scope, value)) is not None]
    is_as_varied = 2 * len({repr(one) for _, one in guesses}) >= len({repr(value) for _, value in new})
    if len(guesses) < 0.9 * len(new) or not is_as_varied:
        return None
    return next((trial.field for trial in trials(guesses, exact) if trial.agreement == 1), None)


def _is_specific(field: Field) -> bool:
    """A selector that ends in a bare tag, such as "main span", finds something on any page."""
    last_part = re.split(r"[ >]+(?![^(\[]*[)\]])", field.css or "")[-1]
    return (
        not field.css
        or field.is_list
        or "contains" in field.css
        or bool(re.search(r"[.#\[]|^h1$", last_part))
    )


def _is_in_title(scope: Scope, value: object) -> bool:
    """Whether the value is what the page is about: most of its words are in the page's <title>."""
    if not (isinstance(value, str) and is_prose(value)) or scope.row:
        return False
    return len(words(value) & words(scope.page.metadata.title or "")) >= 0.75 * len(words(value))


def _main_heading(scope: Scope) -> str | None:
    """The first heading that the <title> repeats. One that only ends it is the site's name."""
    title = folded(scope.page.metadata.title or "")
    for text in (text_of(node) for tag in ("h1", "h2") for node in scope.select(tag)):
        if _is_in_title(scope, text) and (title == folded(text) or not title.endswith(folded(text))):
            return text
    return None


def _named_list(scope: Scope, old_value: list[Any], wanted: Wanted) -> Any:
    """A list in structured data, or of <li> elements, under the field's name."""
    hints = name_words(wanted.name) or wanted.hints
    bare = replace(wanted.template, css=None, xpath=None, json_ld=None)
    paths = [] if scope.row else json_ld.paths(scope.page.metadata.json_ld)
    fields = [
        replace(bare, json_ld=path, attr=None)
        for path in paths
        if hints & name_words(path.rpartition(".")[2])
    ]
    for css in _NAMED_LISTS:
        fields += [replace(bare, css=css.format(word)) for word in sorted(hints)]
    return next(
        (value for field in fields if _is_like(value := scope.read(field), old_value) and len(value) > 1),
        None,
    )


def _by_other_selectors(scope: Scope, old_value: object, other_selectors: list[Field]) -> Any:
    """Other selectors gave the value on the old page too. Those that still work must agree on the new one."""
    values = [value for field in other_selectors if _is_like(value := scope.read(field), old_value)]
    votes = Counter(folded(str(value)) for value in values).most_common(1)
    if votes and votes[0][1] > len(values) / 2:
        return next(value for value in values if folded(str(value)) == votes[0][0])
    return None


def _by_names(scope: Scope, old_value: object, wanted: Wanted) -> Any:
    """The one value of the old shape whose element or label has a word of the field's name or selector."""
    if shape(old_value) in ("prose", "url"):
        return None
    values = [value for value in _named_values(scope, wanted) if _is_like(value, old_value)]
    return values[0] if values and all(equal(value, values[0]) for value in values) else None


def _named_values(scope: Scope, wanted: Wanted) -> Iterator[Any]:
    form = replace(wanted.template, attr=None)
    for node in scope.select("*"):
        if (
            len(own := node.text(deep=False).strip()) > 40
            or not any(map(str.isdigit, own))
            or is_former(scope, node)
        ):
            continue
        label = label_before(node)
        around = [node, *(one for one in scope.ancestors(node)[:1] if len(text_of(one)) < 60)]
        names = [one.attrs.sget(name) for one in around for name in ("class", "id", "itemprop")]
        if (
            wanted.hints & name_words(" ".join([*names, label or "", own]))
            and "%" not in own
            and not is_side_amount(scope, node, wanted)
        ):
            yield scope.read_node(node, form)


def _is_like(value: object, old_value: object) -> bool:
    """Of the same shape, and of about the same size."""
    if shape(value) != shape(old_value) or not listed(value):
        return False
    value, old_value = (max(listed(one), key=lambda entry: len(str(entry))) for one in (value, old_value))
    size, old_size = (
        abs(one) if isinstance(one, int | float) else len(str(one)) for one in (value, old_value)
    )
    factor = 4 if isinstance(value, str) else 2
    return size <= factor * old_size and old_size <= factor * size
