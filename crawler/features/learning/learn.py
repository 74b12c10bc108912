"""Learning a page type from example values, or from the page's repeated records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crawler.errors import CrawleryError
from crawler.features.learning.records import repeated_records
from crawler.features.learning.search.candidates import Wanted, evenly_sampled, is_on_page
from crawler.features.learning.search.checking import with_checks
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.pager import next_selector
from crawler.features.learning.search.ranking import Trial, trials
from crawler.features.learning.search.rows import Listing, Record, RowsTrial, rows_trials, selector_of_rows
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import equal, listed
from crawler.features.learning.typed_values import meanings, nearest_text
from crawler.model.item import is_empty
from crawler.parsing.page import Page
from crawler.spiders.spec.fields import Field

_ROWS_LEARNED, _ROWS_CHECKED = 12, 50


@dataclass(frozen=True)
class Learned:
    fields: dict[str, Field]
    rows: str | None = None
    # The selector of the link to the next page.
    next: str | None = None


def learn(page: Page, examples: Mapping[str, list[str]], other_pages: Sequence[Page] = ()) -> Learned:
    """`examples` has the texts that were given for each field. The other pages must be of the same kind."""
    scope, others = Scope(page), list(map(Scope, other_pages))
    if not examples:
        return _propose(scope)
    typed = {name: _typed(scope, name, texts) for name, texts in examples.items()}
    if are_rows(examples):
        count = len(next(iter(examples.values())))
        records: list[Record] = [
            {name: values[index] for name, (_, values) in typed.items()} for index in range(count)
        ]
        learned = _learn_rows(scope, records, {name: field for name, (field, _) in typed.items()})
        if learned and learned.fields.keys() == examples.keys():
            return learned
    return Learned({name: _learn_field(scope, others, name, *meaning) for name, meaning in typed.items()})


def learn_rows_like(page: Page, examples: Mapping[str, list[str]]) -> Learned | None:
    """The examples are from one record of a list. None if no list on the page has a record with them all."""
    scope = Scope(page)
    typed = {name: _typed(scope, name, texts) for name, texts in examples.items()}
    if any(len(values) > 1 for _, values in typed.values()):
        return None
    templates = {name: field for name, (field, _) in typed.items()}
    record: Record = {name: values[0] for name, (_, values) in typed.items()}
    [places] = Listing.locate(scope, [record], templates).places
    ids_around = (
        {one.mem_id for node in nodes for one in (node, *scope.ancestors(node))} for nodes in places.values()
    )
    holding_all = set.intersection(*ids_around)
    # A grid's lines are a list too, but a shorter one than that of the records in them.
    for group in sorted(repeated_records(scope), key=lambda group: -len(group.rows)):
        if row := next((row for row in group.rows if row.mem_id in holding_all), None):
            css = selector_of_rows(scope, group.rows)
            learned = _fields_of_rows(scope, css, [(Scope(page, row), record)], templates)
            if learned.fields.keys() == examples.keys():
                return learned
    return None


def are_rows(examples: Mapping[str, list[str]]) -> bool:
    """Whether two or more fields are all given equally often, and more than once."""
    counts = {len(texts) for texts in examples.values()}
    return len(examples) > 1 and len(counts) == 1 and counts.pop() > 1


def has_values(page: Page, examples: Mapping[str, list[str]]) -> bool:
    scope = Scope(page)
    return all(
        any(
            all(is_on_page(scope, value, field) for value in values)
            for field, values in meanings(texts, scope)
        )
        for texts in examples.values()
    )


def _typed(scope: Scope, name: str, texts: list[str]) -> tuple[Field, list[Any]]:
    """The first meaning under which the page has all the values."""

    for field, values in meanings(texts, scope):
        if all(is_on_page(scope, value, field) for value in values):
            return field, values
    raise _not_found(scope, name, texts)


def _not_found(scope: Scope, name: str, texts: list[str]) -> CrawleryError:
    for text in texts:
        meant = meanings([text], scope)
        if not any(is_on_page(scope, values[0], field) for field, values in meant):
            nearest = nearest_text(text, scope)
            hint = f'the nearest text is "{nearest}"' if nearest else "nothing there is like it"
            advice = "" if scope.page.is_rendered else ". If a script adds it, give --render"
            return CrawleryError(f'{name}: "{text}" is not on the page; {hint}{advice}')
    return CrawleryError(f"{name}: no one selector finds all these values; give them as separate fields")


def _learn_field(scope: Scope, others: list[Scope], name: str, template: Field, values: list[Any]) -> Field:
    is_list = len(values) > 1
    wanted = Wanted(replace(template, is_list=is_list), name_words(name))
    found = [
        trial
        for trial in trials([(scope, values if is_list else values[0])], wanted)
        if all(any(equal(value, one) for one in listed(trial.values[0])) for value in values)
    ]
    if not found:
        raise _not_found(scope, name, list(map(str, values)))

    def cost(trial: Trial) -> float:
        """The examples may be all of a list or its first few, and nothing else should come before them."""
        got = listed(trial.values[0])
        return (
            trial.cost
            + 4 * (len(got) != len(values))
            + 4 * (not equal(got[0], values[0]))
            + _strays(scope, trial)
        )

    costs = with_checks(
        {trial.field: cost(trial) for trial in found}, values if is_list else values[0], others
    )
    return min(costs, key=costs.__getitem__)


def _strays(scope: Scope, trial: Trial) -> int:
    """A list whose elements lie at several depths has probably caught a menu or the like."""
    field = trial.field
    depths = (
        {len(scope.ancestors(node)) for node in scope.select(field.css)}
        if field.css and field.is_list
        else {0}
    )
    return 3 * (len(depths) - 1) + 3 * any(map(is_empty, listed(trial.values[0])))


def _propose(scope: Scope) -> Learned:
    for group in repeated_records(scope)[:1]:
        texts = group.records
        fields, records = {}, [dict[str, Any]() for _ in texts]
        for name in dict.fromkeys(name for record in texts for name in record):
            indexes = [index for index, record in enumerate(texts) if name in record]
            fields[name], values = meanings([texts[index][name] for index in indexes], scope)[0]
            for index, value in zip(indexes, values, strict=True):
                records[index][name] = value
        examples: list[tuple[Scope, Record]] = [
            (Scope(scope.page, row), record)
            for row, record in zip(group.rows, records, strict=False)
            if record
        ]
        css = selector_of_rows(scope, group.rows)
        if (learned := _fields_of_rows(scope, css, evenly_sampled(examples, _ROWS_LEARNED), fields)).fields:
            return learned
    advice = "" if scope.page.is_rendered else ", or --render if a script fills the page"
    raise CrawleryError(f"the page has no repeated records; give an example with --field NAME=VALUE{advice}")


def _learn_rows(scope: Scope, records: list[Record], templates: dict[str, Field]) -> Learned | None:
    listing = Listing.locate(scope, records, templates)
    css = _rows_around(listing)
    examples = [(row, record) for row, record, _ in listing.pair(css)] if css else []
    return _fields_of_rows(scope, css, examples, templates) if css and len(examples) > 1 else None


def _fields_of_rows(
    scope: Scope, css: str, examples_by_row: list[tuple[Scope, Record]], templates: dict[str, Field]
) -> Learned:
    sample, fields = evenly_sampled(scope.rows(css), _ROWS_CHECKED), {}
    for name, template in templates.items():
        examples = [(row, record[name]) for row, record in examples_by_row if name in record]
        if tried := trials(examples, Wanted(template, name_words(name))) if examples else []:

            def rank(trial: Trial) -> tuple[float, float]:
                empty = sum(is_empty(row.read(trial.field)) for row in sample)
                return -round(trial.agreement, 2), trial.cost + 10 * empty / len(sample)

            fields[name] = min(tried, key=rank).field
    return Learned(fields, css, next_selector(scope))


def _rows_around(listing: Listing) -> str | None:
    found = rows_trials([listing], frozenset())
    most = max((trial.values_found for trial in found), default=0)

    def rank(trial: RowsTrial) -> tuple[bool, float]:
        """A selector that stays in the examples' part of the page and finds more rows has those not given."""
        return trial.strays > 0, trial.cost - 3 * (trial.counts[0] > len(listing.records))

    best = min((trial for trial in found if trial.values_found == most), key=rank, default=None)
    return best.css if best else None
