"""Which items count as the same one under `item_key`."""

from dataclasses import dataclass
from types import ModuleType

import pytest

from crawler import testing

URL = "https://shop.test/"


@dataclass
class Product:
    id: int


@dataclass
class Seller:
    id: int


def crawl(pages, key, **functions):
    module = ModuleType("shop")
    vars(module).update(functions, __file__=__file__)
    return testing.run(module, pages, item_key=key).items


def kept(items, key):
    return crawl({URL: ""}, key, parse=lambda page: items)


def test_a_key_of_several_fields_takes_all_of_them():
    items = [{"sku": "a", "size": "m"}, {"sku": "a", "size": "l"}, {"size": "m", "sku": "a", "more": 1}]

    assert kept(items, ["sku", "size"]) == items[:2]


@pytest.mark.parametrize("fields", [{}, {"sku": None}, {"sku": " "}, {"sku": []}])
def test_an_item_whose_key_is_partly_empty_is_always_kept(fields):
    items = [{"size": "m", **fields}] * 2

    assert kept(items, ["sku", "size"]) == items


def test_values_are_compared_as_json():
    values = [0, False, "0", 1, True, {"a": 1, "b": 2}]

    assert kept([{"id": id} for id in [*values, *values, {"b": 2, "a": 1}]], "id") == [
        {"id": id} for id in values
    ]


def test_each_class_has_keys_of_its_own():
    assert kept([Product(1), Seller(1), Product(1), {"id": 1}], "id") == [{"id": 1}] * 3


def test_dicts_share_their_keys_and_one_from_on_error_gives_way():
    def parse(page):
        return [{"id": 1, "by": "parse"}, page.follow("gone"), page.follow("product", product)]

    def product(page):
        return [{"id": 1, "by": "product"}, {"id": 2, "by": "product"}]

    def on_error(request, error):
        return [{"id": 2, "by": "on_error"}, {"id": 3, "by": "on_error"}]

    pages = {URL: "", URL + "gone": testing.Reply(status=404), URL + "product": ""}
    items = crawl(pages, "id", parse=parse, product=product, on_error=on_error)

    assert {item["id"]: item["by"] for item in items} == {1: "parse", 2: "product", 3: "on_error"}
    assert len(items) == 3


def test_a_spec_can_set_the_key(tmp_path):
    spec = tmp_path / "shop.toml"
    spec.write_text('options.item_key = "sku"\n[pages.list]\nrows = "li"\nfields.sku = "b"')

    items = testing.run(spec, {URL: "<li><b>1</b><li><b>2</b><li><b>1</b>"}).items

    assert items == [{"sku": "1"}, {"sku": "2"}]
