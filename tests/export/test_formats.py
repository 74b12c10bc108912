import csv
import gzip
import json
import re
import sqlite3
import tracemalloc
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.export import export, parquet_file
from crawler.export.formats import FORMATS

ITEMS: list[dict[str, Any]] = [
    {"name": '東京, "Ω"\r\n😀', "n": 1, "price": 2, "tags": [], "shop": {"id": 1, "at": None}, "any": 1},
    {"name": None, "n": -(2**63), "price": -2.5, "tags": ["а", "б"], "free": {"a": [1, "x"]}, "any": "n/a"},
    {"shop": {"at": "Köln", "id": 2}, "free": "text", "last": True},
]
FIELDS = ["name", "n", "price", "tags", "shop", "any", "free", "last"]


def exported(folder: Path, extension: str, items: list[Any]) -> Path:
    rows = [item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items]
    path = folder / f"out{extension}"
    assert export(str(path), lambda: iter(rows)) == len(items)
    return path


def read_csv(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def read_sqlite(path: Path) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute("SELECT * FROM items")
        return [dict(zip(row.keys(), row, strict=True)) for row in rows]


def read_parquet(path: Path) -> list[dict[str, Any]]:
    """Through DuckDB, whose reader shares no code with the writer."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        table = connection.read_parquet(str(path))
        in_json = {name for name, kind in zip(table.columns, table.types, strict=True) if str(kind) == "JSON"}
        rows = [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]
    return [
        {name: json.loads(value) if value and name in in_json else value for name, value in row.items()}
        for row in rows
    ]


def test_json_reads_back_equal(tmp_path: Path) -> None:
    assert json.loads(exported(tmp_path, ".json", ITEMS).read_bytes()) == ITEMS
    assert list(map(json.loads, exported(tmp_path, ".jsonl", ITEMS).read_bytes().splitlines())) == ITEMS


def test_json_lines_keep_digits_and_escape_what_terminals_and_line_readers_act_on(tmp_path: Path) -> None:
    text = exported(tmp_path, ".jsonl", ['{"z":19.90,\n"a":"é\x7f\x9b\x85\u2028\ud800\\u001b"}']).read_text()
    assert text == '{"z":19.90, "a":"é\\u007f\\u009b\\u0085\\u2028\\ud800\\u001b"}\n'


@pytest.mark.parametrize("extension", [".jsonl", ".json", ".csv"])
def test_gzip_holds_the_same_bytes(tmp_path: Path, extension: str) -> None:
    packed = exported(tmp_path, extension.upper() + ".gz", ITEMS).read_bytes()
    assert gzip.decompress(packed) == exported(tmp_path, extension, ITEMS).read_bytes()


def test_csv_has_every_field_and_a_byte_order_mark_for_excel(tmp_path: Path) -> None:
    path = exported(tmp_path, ".csv", [*ITEMS, '{"price": 19.90, "tags": [1.10]}'])
    assert path.read_bytes().startswith(b"\xef\xbb\xbfname,")
    assert read_csv(path) == [
        FIELDS,
        [ITEMS[0]["name"], "1", "2", "[]", '{"id": 1, "at": null}', "1", "", ""],
        ["", str(-(2**63)), "-2.5", '["а", "б"]', "", "n/a", '{"a": [1, "x"]}', ""],
        ["", "", "", "", '{"at": "Köln", "id": 2}', "", "text", "true"],
        ["", "", "19.90", "[1.10]", "", "", "", ""],
    ]


def test_csv_guards_formulas_in_cells_and_headings(tmp_path: Path) -> None:
    formulas = ["=1+1", "+49 30", "-1+1", "@SUM(A1)", "\tx", "\rx", " \n=1", "＝1", "'=1"]
    harmless = ["-5", "-0.5", "a=1", "'tis"]
    rows = read_csv(exported(tmp_path, ".csv", [{"=f": text} for text in formulas + harmless]))
    assert [cell for (cell,) in rows] == [f"'{text}" for text in ["=f", *formulas]] + harmless


def test_sqlite_has_a_typed_column_for_each_field(tmp_path: Path) -> None:
    rows = read_sqlite(exported(tmp_path, ".sqlite", ITEMS))
    for row in rows:
        row.update({name: json.loads(row[name] or "null") for name in ("tags", "shop", "free")})
    assert rows == [dict.fromkeys(FIELDS) | item for item in ITEMS]


def test_sqlite_keeps_fields_that_sql_would_confuse(tmp_path: Path) -> None:
    item = {
        "Name": 1,
        "name": 2,
        "name_2": 3,
        'a"); DROP TABLE items; --': 4,
        "": 5,
        "\0": 6,
        "\ud800": "007",
    }
    [row] = read_sqlite(exported(tmp_path, ".sqlite", [item]))
    assert list(row)[:3] == ["Name", "name_3", "name_2"]
    assert list(row.values()) == list(item.values())


def test_sqlite_keeps_more_fields_than_it_has_columns(tmp_path: Path) -> None:
    item = {f"f{n}": n for n in range(2100)}
    [row] = read_sqlite(exported(tmp_path, ".sqlite", [item]))
    overflow = json.loads(row.pop("other_fields"))
    assert row | overflow == item


def test_parquet_has_typed_and_nested_columns(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(parquet_file, "ROW_GROUP_SIZE", 1)
    path = exported(tmp_path, ".parquet", ITEMS)
    expected = [dict.fromkeys(FIELDS) | item for item in ITEMS]
    expected[0]["any"] = "1"
    assert read_parquet(path) == expected
    assert pyarrow.parquet.read_table(path)["shop"][2].as_py() == ITEMS[2]["shop"]
    assert pyarrow.parquet.read_metadata(path).num_row_groups == 3


def test_numbers_never_lose_digits(tmp_path: Path) -> None:
    rows = [f'{{"huge": {2**64}, "fine": 0.12345678901234567891, "both": {2**53 + 1}}}', '{"both": 0.5}']
    as_text = {"huge": str(2**64), "fine": "0.12345678901234567891"}
    assert read_sqlite(exported(tmp_path, ".sqlite", rows))[0] == as_text | {"both": 2**53 + 1}
    assert read_parquet(exported(tmp_path, ".parquet", rows))[0] == as_text | {"both": str(2**53 + 1)}


def test_a_deeply_nested_value_is_kept(tmp_path: Path) -> None:
    deep = '{"a": ' * 700 + "1" + "}" * 700
    assert read_sqlite(exported(tmp_path, ".sqlite", [f'{{"v": {deep}}}'])) == [{"v": deep}]


@pytest.mark.parametrize("items", [[], [{}, {}]])
def test_an_export_with_no_fields_is_still_readable(tmp_path: Path, items: list[Any]) -> None:
    assert json.loads(exported(tmp_path, ".json", items).read_bytes()) == items
    assert len(read_csv(exported(tmp_path, ".csv", items))) == len(items)
    assert len(read_sqlite(exported(tmp_path, ".sqlite", items))) == len(items)
    assert len(read_parquet(exported(tmp_path, ".parquet", items))) == len(items)


def values(text: st.SearchStrategy[str]) -> st.SearchStrategy[Any]:
    plain = (
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
    )
    keys = st.sampled_from("ab") | text
    return st.recursive(plain, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=5)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.lists(values(st.text(max_size=3)), max_size=2), max_size=3))
def test_any_nested_values_read_back_equal(lists: list[list[Any]]) -> None:
    items = [{"v": one} for one in lists]
    with TemporaryDirectory() as folder:
        assert read_parquet(exported(Path(folder), ".parquet", items)) == items
        assert [
            json.loads(row["v"]) for row in read_sqlite(exported(Path(folder), ".sqlite", items))
        ] == lists


ODD_TEXT = st.text('aA\0\ud800\x1b"\\\n=', max_size=2)


def replaced(value: Any, unstorable: str) -> Any:
    """The value with U+FFFD for each unstorable character of its text."""
    if isinstance(value, list):
        return [replaced(child, unstorable) for child in value]
    if isinstance(value, dict):
        return {key: replaced(child, unstorable) for key, child in value.items()}
    return re.sub(unstorable, "\ufffd", value) if isinstance(value, str) else value


def cell_holds(cell: Any, value: Any, unstorable: str) -> bool:
    """Whether a cell is the value, or the value's JSON, in which nothing needs to be replaced."""
    if cell == replaced(value, unstorable):
        return True
    try:
        return isinstance(cell, str) and json.loads(cell) == value
    except ValueError:
        return False


def with_any_items(test: Any) -> Any:
    items = st.lists(st.dictionaries(ODD_TEXT, values(ODD_TEXT), max_size=4), max_size=3)
    return settings(derandomize=True, deadline=None, max_examples=30, database=None)(given(items=items)(test))


def as_table(items: list[dict[str, Any]]) -> list[list[Any]]:
    """The values by position, since a format may have to rename a column."""
    fields = dict.fromkeys(name for item in items for name in item)
    return [[item.get(name) for name in fields] for item in items]


@with_any_items
def test_any_items_read_back_equal_from_json_lines(items: list[Any]) -> None:
    with TemporaryDirectory() as folder:
        lines = exported(Path(folder), ".jsonl", items).read_text().splitlines()
    assert list(map(json.loads, lines)) == items


@with_any_items
def test_any_items_keep_their_values_in_csv(items: list[Any]) -> None:
    with TemporaryDirectory() as folder:
        rows = read_csv(exported(Path(folder), ".csv", items))
    rows = rows[1:] if any(items) else rows
    for row, expected in zip(rows, as_table(items), strict=True):
        for cell, value in zip(row, expected, strict=True):
            is_formula = isinstance(value, str) and value.lstrip().startswith("=")
            assert cell_holds(
                cell, "" if value is None else "'" + value if is_formula else value, "[\0\ud800]"
            )


@pytest.mark.parametrize("extension", [".sqlite", ".parquet"])
@with_any_items
def test_any_items_keep_their_values_in_typed_columns(extension: str, items: list[Any]) -> None:
    with TemporaryDirectory() as folder:
        path = exported(Path(folder), extension, items)
        rows = read_sqlite(path) if extension == ".sqlite" else pyarrow.parquet.read_table(path).to_pylist()
    for row, expected in zip(rows, as_table(items), strict=True):
        # Items without any field get one empty column.
        for cell, value in zip(row.values(), expected or [None], strict=True):
            assert cell_holds(cell, value, "\ud800")


@pytest.mark.parametrize("extension", [name for name in FORMATS if not FORMATS[name].holds_responses])
def test_an_export_streams(tmp_path: Path, extension: str, monkeypatch: pytest.MonkeyPatch) -> None:
    def ten_megabytes() -> Iterator[str]:
        return (f'{{"text": "{"x" * 20_000}{n}"}}' for n in range(500))

    monkeypatch.setattr(parquet_file, "ROW_GROUP_SIZE", 500_000)
    exported(tmp_path, extension, ITEMS)
    tracemalloc.start()
    try:
        export(str(tmp_path / f"out{extension}"), ten_megabytes)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()
