"""Mending the rows and fields that give a page's items, or the values that it passes to its links."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from crawler.features.learning.mending.evidence import Evidence, Visit
from crawler.features.learning.mending.fields import Declined, mend_field, wanted_for
from crawler.features.learning.mending.repairs import Repair
from crawler.features.learning.search.candidates import MIN_SIMILARITY, evenly_sampled
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.rows import Listing, Record, RowsTrial, rows_trials, try_rows
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import similarity
from crawler.features.learning.spec_files import KeyPath
from crawler.model.item import is_empty
from crawler.spiders.spec.fields import Field

# Selectors are searched for on a sample, and then tried on every page.
_PAGES_SEARCHED, _LISTINGS_SEARCHED, _ROWS_SEARCHED = 100, 5, 100
_MIN_SHARE_OF_RECORDS = 0.6


@dataclass
class Extraction:
    """Some fields, and the rows that they are read in."""

    # Where `rows` is in the spec, and the key of the fields beside it.
    path: KeyPath
    fields_key: str
    fields: Mapping[str, Field]
    has_rows: bool
    # The records that the old page gave.
    records_of: Callable[[Visit], list[Record]]
    rows: str | None = None
    # Fields that only help to recognise a row, such as its link.
    keys: Mapping[str, Field] | None = None
    # For a Python spider, whose selectors are not known: the fields that its new items lack.
    decayed: Sequence[str] | None = None

    def listing(self, old: Visit, scope: Scope, limit: int = 12) -> Listing:
        fields = {name: one for name, one in self.fields.items() if one.type in ("text", "number", "url")}
        return Listing.locate(scope, self.records_of(old), fields | dict(self.keys or {}), limit)

    def pairs(self, old: Visit, scope: Scope) -> list[tuple[Scope, Record]]:
        """Each old record with the part of the new page that holds it."""
        if not self.rows:
            return [(scope, record) for record in self.records_of(old)[:1]]
        return [(row, record) for row, record, _ in self.listing(old, scope, _ROWS_SEARCHED).pair(self.rows)]


def mend_items(extraction: Extraction, evidence: Evidence, shared: list[tuple[Visit, Visit]]) -> list[Repair]:
    """The repairs of its rows and fields. This also updates `extraction.rows`."""
    shared = [pair for pair in shared if extraction.records_of(pair[0])]
    pages = list(
        evidence.new_pages(
            evenly_sampled(shared, _LISTINGS_SEARCHED if extraction.has_rows else _PAGES_SEARCHED)
        )
    )
    if not pages:
        return []
    rows_repair = _mend_rows(extraction, pages) if extraction.has_rows else None
    if rows_repair and not rows_repair.new:
        return [rows_repair]
    found = [(old, part, record) for old, scope in pages for part, record in extraction.pairs(old, scope)]
    found = evenly_sampled(found, _PAGES_SEARCHED)
    repairs = {
        name: repair
        for name in extraction.fields
        if (repair := _mend_field(extraction, name, evidence, found))
    }
    if rows_repair or any(repair.new for repair in repairs.values()):
        for old, scope in evidence.new_pages(shared):
            _confirm(extraction, old, scope, rows_repair, repairs)
    return [*filter(None, [rows_repair]), *repairs.values()]


def _mend_rows(extraction: Extraction, pages: list[tuple[Visit, Scope]]) -> Repair | None:
    listings = [extraction.listing(old, scope) for old, scope in pages]
    expected = [len(extraction.records_of(old)) for old, _ in pages]

    def is_enough(trial: RowsTrial) -> bool:
        paired = sum(len(listing.pair(trial.css)) for listing in listings)
        return paired >= _MIN_SHARE_OF_RECORDS * sum(len(listing.records) for listing in listings)

    def miscount(trial: RowsTrial) -> float:
        return sum(abs(got - count) for got, count in zip(trial.counts, expected, strict=True)) / sum(
            expected
        )

    current = try_rows(listings, extraction.rows) if extraction.rows else None
    found = rows_trials(listings, name_words(extraction.rows or ""))
    best = min(
        found,
        key=lambda trial: (-trial.values_found, trial.strays > 0, round(miscount(trial), 1), trial.cost),
        default=None,
    )
    if best and not is_enough(best):
        best = None
    if current and (current.values_found >= 0.9 * best.values_found if best else miscount(current) < 0.5):
        return None
    repair = Repair((*extraction.path, "rows"), extraction.rows)
    if best:
        repair.new = extraction.rows = best.css
    else:
        repair.note = "no selector finds the old records on the new pages, so its fields could not be checked"
    return repair


def _mend_field(
    extraction: Extraction, name: str, evidence: Evidence, found: list[tuple[Visit, Scope, Record]]
) -> Repair | None:
    field, is_known = extraction.fields[name], extraction.decayed is None
    filled = [(old, part, record[name]) for old, part, record in found if not is_empty(record.get(name))]
    has_selector = field.css or field.xpath or field.json_ld or field.regex or extraction.has_rows
    if not filled or not (has_selector if is_known else name in (extraction.decayed or ())):
        return None

    def load_old(index: int) -> Scope | None:
        return None if extraction.has_rows else evidence.old.load(filled[index][0])

    path, old = (*extraction.path, extraction.fields_key, name), field if is_known else None
    examples = [(part, value) for _, part, value in filled]
    try:
        mended = mend_field(examples, load_old, wanted_for(name, field), is_broken=not is_known)
    except Declined as declined:
        return Repair(path, old, note=str(declined))
    if not mended or mended.field == field:
        return None
    return Repair(path, old, mended.field, mended.note)


def _confirm(
    extraction: Extraction, old: Visit, scope: Scope, rows_repair: Repair | None, repairs: dict[str, Repair]
) -> None:
    """Try the repairs on one page. A listing is confirmed if it has most of its old values, in any order."""
    records, parts = extraction.records_of(old), scope.rows(extraction.rows) if extraction.rows else [scope]
    if rows_repair:
        is_close = abs(len(parts) - len(records)) <= 0.2 * len(records)
        rows_repair.count(old.url, len(records), len(parts), is_confirmed=is_close)
    for name, repair in repairs.items():
        before = [record[name] for record in records if not is_empty(record.get(name))]
        if before and isinstance(repair.new, Field):
            now = [value for part in parts if not is_empty(value := part.read(repair.new))]
            is_confirmed = similarity(before, now) >= MIN_SIMILARITY
            repair.count(old.url, before[0], now[0] if now else None, is_confirmed=is_confirmed)
