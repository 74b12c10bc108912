import json
from datetime import date
from decimal import Decimal
from types import ModuleType

import pytest
from pydantic import BaseModel, Field, HttpUrl, RootModel, SecretStr, computed_field, field_serializer

from crawler import PageError, Request, testing
from crawler.spiders.python import PythonSpider
from crawler.spiders.spider import SpiderSource


class Maker(BaseModel):
    countries: set[str]


class Product(BaseModel):
    name: str
    price: Decimal
    added: date = date(2024, 3, 6)
    url: HttpUrl = HttpUrl("https://shop.test/kettle")
    rating: float = float("nan")
    token: SecretStr = SecretStr("hunter2")
    note: str = Field("internal", exclude=True)

    @field_serializer("name", when_used="json")
    def _in_capitals(self, name):
        return name.upper()

    @computed_field
    def is_free(self) -> bool:
        return not self.price


def items_from(parse):
    module = ModuleType("shop")
    module.__file__, module.parse = __file__, parse
    page = testing.page("")
    return PythonSpider(SpiderSource("python", "shop"), module).parse(Request(page.url), page).items


def test_a_model_is_stored_as_its_own_json_under_the_name_of_its_class():
    (item,) = items_from(lambda page: [Product(name="kettle", price="19.90")])

    assert item.type_name == "Product"
    assert json.loads(item) == {
        "name": "KETTLE",
        "price": "19.90",
        "added": "2024-03-06",
        "url": "https://shop.test/kettle",
        "rating": None,
        "token": "**********",
        "is_free": False,
    }


def test_a_model_that_is_returned_is_one_item_although_it_is_iterable():
    assert items_from(lambda page: Maker(countries=["pt"])) == ['{"countries":["pt"]}']


def test_a_set_in_a_nested_model_is_sorted():
    class Shelf(BaseModel):
        makers: list[Maker]

    (item,) = items_from(lambda page: {"shelf": Shelf(makers=[Maker(countries=set("hgfedcba"))])})

    assert json.loads(item) == {"shelf": {"makers": [{"countries": list("abcdefgh")}]}}


def test_a_value_that_the_model_refuses_fails_the_page_and_names_the_field():
    with pytest.raises(PageError, match=r"(?s)parser_error.*ValidationError.*price"):
        items_from(lambda page: Product(name="kettle", price="free"))


@pytest.mark.parametrize(
    ("result", "cause"), [(RootModel([1]), "does not dump to a dict"), (Maker, "yield a")]
)
def test_a_model_of_a_list_and_a_models_class_are_not_items(result, cause):
    with pytest.raises(PageError, match=cause):
        items_from(lambda page: [result])
