"""Workbooks, as another library reads them."""

import json
import os

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from crawler.export import export, xlsx_columns, xlsx_file


def exported(items):
    """The workbook and the warnings. An item may be given as its JSON."""
    rows, warnings = [item if isinstance(item, str) else json.dumps(item) for item in items], []
    assert export("out.xlsx", lambda: iter(rows), warn=warnings.append) == len(items)
    assert os.listdir() == ["out.xlsx"]
    return openpyxl.load_workbook("out.xlsx"), warnings


def test_each_field_has_a_column_of_its_own_type():
    workbook, warnings = exported(
        [
            {"name": "東京 😀", "n": -3, "price": 19.9, "new": True},
            {"n": None, "tags": ["a", 1], "new": False},
        ]
    )

    assert list(workbook["items"].values) == [
        ("name", "n", "price", "new", "tags"),
        ("東京 😀", -3, 19.9, True, None),
        (None, None, None, False, '["a", 1]'),
    ]
    assert warnings == []


def test_text_stays_text_in_cells_and_in_headings():
    texts = ["=1+1", "{=A1}", "+1", "@a", "007", "1e5", "2024-03-06", "TRUE", "#N/A", "http://a.test/", "'a"]
    texts += [" a ", "<r><t>a</t></r>", "a\r\nb\0\x1b\uffff", "_x0041_"]

    workbook, _ = exported([{text: text for text in texts}])

    for row in workbook["items"].rows:
        assert [unescape(cell.value) for cell in row] == texts
        assert {(cell.data_type, cell.hyperlink, cell.quotePrefix) for cell in row} == {("s", None, True)}


def test_a_lone_surrogate_is_replaced():
    workbook, _ = exported(['{"a\\ud800": "b\\udfff"}'])

    assert list(workbook["items"].values) == [("a\ufffd",), ("b\ufffd",)]


@pytest.mark.parametrize(
    ("number", "cell"),
    [
        ("999999999999999", 999999999999999),
        ("-1234567890123456", "-1234567890123456"),
        ("0.0", 0),
        ("2.5e-7", 2.5e-7),
        ("0.30000000000000004", 0.1 + 0.2),
        ("0.12345678901234567890123", "0.12345678901234567890123"),
        ("1.7976931348623157e308", "1.7976931348623157e308"),
        ("1e999", "1e999"),
    ],
)
def test_a_number_that_excel_would_change_is_written_as_text(number, cell):
    workbook, _ = exported([f'{{"n": {number}}}'])

    assert workbook["items"]["A2"].value == cell


def test_text_that_is_too_long_for_a_cell_goes_on_in_further_columns():
    full = "b" * 32_767
    workbook, warnings = exported(
        [{"fits": full, "body": f"{full}={full}", "n": 1}, {"body": "😀" * 20_000}, {"body": 7, "n": 2}]
    )

    assert list(workbook["items"].values) == [
        ("fits", "body", "body (2)", "body (3)", "n"),
        (full, full, "=" + full[1:], "b", 1),
        (None, "😀" * 16_383, "😀" * 3_617, None, None),
        (None, 7, None, None, 2),
    ]
    assert (workbook["items"]["C2"].data_type, workbook["items"]["C2"].quotePrefix) == ("s", True)
    assert warnings == []


def test_a_field_keeps_its_name_when_a_further_column_would_have_the_same():
    workbook, _ = exported([{"a": ["x" * 40_000], "a (2)": "own"}])

    names, (first, second, own) = workbook["items"].values
    assert (names, json.loads(first + second), own) == (("a", "a (2)_2", "a (2)"), ["x" * 40_000], "own")


def test_a_name_that_is_too_long_for_a_heading_is_kept_among_the_other_fields():
    workbook, _ = exported([{"n" * 40_000: 1, "a": 2}])

    names, values = workbook["items"].values
    assert names == ("a", "other_fields", "other_fields (2)")
    assert json.loads("".join(values[1:])) == {"n" * 40_000: 1}


def test_further_columns_count_towards_the_columns_of_a_sheet(monkeypatch):
    monkeypatch.setattr(xlsx_columns, "MAX_COLUMNS", 5)
    item = {"a": "a" * 40_000, "b": "b", "c": "c", "d": "d" * 70_000}

    workbook, _ = exported([item])

    names, values = workbook["items"].values
    assert names == ("a", "a (2)", "other_fields", "other_fields (2)", "other_fields (3)")
    assert {"a": "".join(values[:2]), **json.loads("".join(values[2:]))} == item


@pytest.mark.parametrize(("count", "sheets"), [(0, 1), (3, 1), (4, 2), (6, 2), (7, 3)])
def test_rows_that_a_sheet_cannot_hold_go_on_in_the_next(monkeypatch, count, sheets):
    monkeypatch.setattr(xlsx_file, "MAX_ROWS", 4)

    workbook, warnings = exported([{"n": n} for n in range(count)])

    assert workbook.sheetnames == ["items", "items 2", "items 3"][:sheets]
    assert [n for sheet in workbook for (n,) in list(sheet.values)[1:]] == list(range(count))
    assert all(sheet.max_row <= 4 and sheet["A1"].value == ("n" if count else None) for sheet in workbook)
    assert warnings == [f"out.xlsx: a sheet holds 4 rows, so the items take {sheets} sheets"][: sheets - 1]


def test_fields_that_a_sheet_has_no_columns_for_share_the_last():
    workbook, warnings = exported([{f"f{n}": n for n in range(16_385)}])

    names, values = workbook["items"].values
    assert (len(names), names[-2:]) == (16_384, ("f16382", "other_fields"))
    assert json.loads(values[-1]) == {"f16383": 16383, "f16384": 16384}
    assert 'no column for 2 fields; see the column "other_fields"' in warnings[0]
