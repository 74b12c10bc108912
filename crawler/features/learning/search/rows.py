"""Finding the repeated elements that hold known records, one each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.candidates import Wanted, evenly_sampled, holders
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import Selectors, best_fitting
from crawler.features.learning.search.values import listed
from crawler.spiders.spec.fields import Field

Record = Mapping[str, Any]

_RECORDS_LOCATED, _RECORDS_SEARCHED, _MAX_LEVELS, _MAX_SELECTORS = 12, 3, 8, 400
_ROW_WORDS = name_words("item card product result row")


@dataclass(frozen=True)
class Listing:
    """A page, some records on it, and where their values are."""

    scope: Scope
    records: list[Record]
    # For each record: by field, the elements that hold its value.
    places: list[dict[str, list[LexborNode]]]

    @classmethod
    def locate(
        cls,
        scope: Scope,
        records: Sequence[Record],
        fields: Mapping[str, Field],
        limit: int = _RECORDS_LOCATED,
    ) -> "Listing":
        def nodes(name: str, value: object) -> list[LexborNode]:
            wanted = Wanted(fields[name], frozenset())
            return [
                node for one in listed(value)[:1] if one != "" for node, _, _ in holders(scope, one, wanted)
            ]

        chosen = evenly_sampled(list(records), limit)
        return cls(scope, chosen, [{name: nodes(name, one.get(name)) for name in fields} for one in chosen])

    def pair(self, css: str) -> list[tuple[Scope, Record, int]]:
        """Each record's row, and how many of its values are there. A row of two records is left out."""
        rows = {node.mem_id: node for node in self.scope.select(css)}
        pairs = []
        for record, places in zip(self.records, self.places, strict=True):
            votes: Counter[int] = Counter()
            for nodes in places.values():
                votes.update(
                    {one.mem_id for node in nodes for one in (node, *self.scope.ancestors(node))}
                    & rows.keys()
                )
            best = votes.most_common(2)
            if best and (len(best) == 1 or best[0][1] > best[1][1]):
                pairs.append((best[0][0], record, best[0][1]))
        claims = Counter(id for id, _, _ in pairs)
        return [
            (Scope(self.scope.page, rows[id]), record, count)
            for id, record, count in pairs
            if claims[id] == 1
        ]


@dataclass(frozen=True)
class RowsTrial:
    css: str
    cost: float
    # How many of the records' values lie in the row of their own record.
    values_found: int
    # How many rows it finds on each page.
    counts: list[int]
    # The share of those that are in another part of the page than the known records.
    strays: float


def rows_trials(listings: Sequence[Listing], hints: frozenset[str]) -> list[RowsTrial]:
    """The cheapest first."""
    costs: dict[str, float] = {}
    for listing in listings[:2]:
        selectors = Selectors(listing.scope, hints | _ROW_WORDS, is_for_many=True)
        for places in evenly_sampled(listing.places, _RECORDS_SEARCHED):
            # The rarest value is the surest to be this record's own.
            for node in min(filter(None, places.values()), key=len, default=[])[:4]:
                for around in [node, *listing.scope.ancestors(node)][:_MAX_LEVELS]:
                    costs |= selectors.of(around)
    found = (try_rows(listings, css, cost) for css, cost in costs.items())
    return sorted((trial for trial in found if trial.values_found), key=lambda trial: trial.cost)


def selector_of_rows(scope: Scope, rows: Sequence[LexborNode]) -> str:
    """The cheapest selector that finds these elements, and as few others as may be."""
    selectors, wanted = Selectors(scope, _ROW_WORDS, is_for_many=True), {row.mem_id for row in rows}
    costs = {
        css: cost for row in evenly_sampled(list(rows), _RECORDS_SEARCHED) for css, cost in selectors.of(row)
    }
    if rows[0].tag == "tr":
        # A table may have rows with one cell, such as headings, between those of its records.
        cells = f":has(> :nth-child({sum(1 for _ in rows[0].iter())}))"
        costs |= {css + cells: cost + 3 for css, cost in costs.items()}
    return best_fitting(
        costs, wanted, lambda css: {node.mem_id for node in scope.select(css)}, _MAX_SELECTORS
    )


def try_rows(listings: Sequence[Listing], css: str, cost: float = 0) -> RowsTrial:
    values_found, counts, strays = 0, [], 0
    for listing in listings:
        rows, pairs = listing.scope.select(css), listing.pair(css)
        values_found += sum(count for _, _, count in pairs)
        counts.append(len(rows))
        known = {_place(listing.scope, row.node) for row, _, _ in pairs}
        strays += sum(_place(listing.scope, row) not in known for row in evenly_sampled(rows, 50))
    return RowsTrial(
        css, cost, values_found, counts, strays / max(1, sum(min(count, 50) for count in counts))
    )


def _place(scope: Scope, node: LexborNode) -> tuple[object, ...]:
    """The tags from the element up to <html>, and whether it is the header of a table."""
    is_header = node.tag == "tr" and not node.css_first("td")
    return (is_header, *(one.tag for one in (node, *scope.ancestors(node))))
