import sys

import pytest

from crawler.testing import run

URL = "https://example.com/"
THIS = sys.modules[__name__]


def parse(page):
    yield from page.json()["items"]
    if page.url == URL:
        yield page.follow("/next")


def on_error(request, error):
    yield {"lost": request.url}


def crawl(*items):
    pages = {URL: {"items": items}, URL + "next": {"items": [{"sku": "n", "price": 1}]}}
    return run(THIS, pages, require=["sku", "price"])


@pytest.mark.parametrize("price", [None, "", " \n", [], {}])
def test_an_empty_field_fails_its_page_whose_links_are_still_followed(price):
    result = crawl({"sku": "a", "price": 1}, {"sku": "b", "price": price})
    assert str(result.failed[URL]) == 'missing_field: item 2 of 2 has an empty "price"'
    assert result.items == [{"lost": URL}, {"sku": "n", "price": 1}]


def test_a_missing_field_is_reported_with_the_nearest_name():
    error = crawl({"sku": "a", "prices": 1}).failed[URL]
    assert error.detail == 'its item has no "price"; did you mean "prices"?'


@pytest.mark.parametrize("items", [[], [{"sku": "a", "price": 0}], [{"sku": "a", "price": False}]])
def test_zero_and_false_are_values_and_a_page_may_give_no_item(items):
    assert crawl(*items).failed == {}
