"""After a redesign, `mend` finds selectors that give the right values, or declines."""

import re

import pytest
from urllib3 import HTTPHeaderDict

from crawler.features.learning.mending.fields import BY_SURROUNDINGS, Declined, mend_field, wanted_for
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.spec_files import edited
from crawler.model.download import Response
from crawler.parsing.page import Page
from crawler.spiders.spec.fields import Field
from tests.support.commands import json_lines
from tests.support.redesigned_shop import SALES, SPEC, Shop

NAMED = ("--name", "shop")
ARCHIVED = (*NAMED, "--archive")
PRICE = Field("", ".price", type="number")


def scope(markup):
    return Scope(Page(Response("http://shop.test/", 200, HTTPHeaderDict(), markup.encode(), "text/html")))


def product_pages(shop):
    return [scope(shop._product(number).body) for number in range(len(shop.products))]


def by_sku(items):
    return sorted(items, key=lambda item: item["sku"])


def test_a_redesigned_shop_gives_every_item_again(shell, serve):
    shop = Shop(500)
    site = serve({"*": shop})
    spec = shell.write("shop.toml", SPEC.format(start=site.url()))
    assert by_sku(shell.crawl(spec, *ARCHIVED)) == by_sku(shop.products)
    shop.redesign()
    broken = shell.run("run", spec, "--rate", 0, "--workers", 1, *ARCHIVED, code=3)
    assert "crawlery mend shop" in broken.stderr

    # The products' pages were not reached, so their fields can be mended only after another run.
    links = shell.run("mend", "shop", "--write")
    assert 'no page of "product" in common' in links.stderr
    shell.crawl(spec, *ARCHIVED, code=3)
    requests = len(site.hits)
    fields = shell.run("mend", "shop", "--write", code=1)
    assert 'pages.product.fields.stock\n  old: ".stock"\n  declined' in fields.stdout
    assert "confirmed on 90% of 500 pages" in fields.stdout
    # The stock has gone from the site, so the run is held back until that is accepted.
    shell.run("reparse", "shop", code=3)
    shell.run("accept", "shop")
    assert by_sku(shell.items("shop")) == by_sku(shop.products)
    changed = json_lines(shell.run("changes", "shop", "--json", "--ignore", "stock").stdout)
    assert [(one["change"], one["fields"]) for one in changed] == [("changed", ["price"])] * 50
    assert len(site.hits) == requests
    text = (shell.folder / spec).read_text()
    assert all(
        comment in text for comment in ("# The nightly price list.", "# the pager", "# without the maker")
    )


def test_one_mend_and_one_run_are_enough_while_the_products_are_reached(shell, serve):
    shop = Shop(500)
    site = serve({"*": shop})
    text = (
        SPEC.format(start=site.url()).replace('rows = ".card", ', "").replace(', pass.maker = ".maker"', "")
    )
    spec = shell.write("shop.toml", text)
    shell.crawl(spec, *NAMED)
    shop.redesign()
    shell.crawl(spec, *ARCHIVED, code=3)
    shell.run("mend", "shop", code=1)
    assert (shell.folder / spec).read_text() == text
    shell.run("mend", "shop", "--write", code=1)
    expected = [{name: one[name] for name in one if name != "maker"} for one in shop.products]
    assert by_sku(shell.crawl(spec, *NAMED, "--no-strict")) == by_sku(expected)


def test_a_python_spider_gets_advice_and_is_not_edited(shell, serve):
    shop = Shop(30)
    site = serve({"*": shop})
    text = """
        def parse(page):
            yield from (page.follow(link) for link in page.links("a.next"))
            for card in page.select(".card"):
                yield {"name": card.text("h2"), "maker": card.text(".maker")}
    """
    spider = shell.write("shop.py", text)
    shell.crawl(spider, site.url(), *NAMED)
    assert "--archive" in shell.run("mend", "shop", code=1).stderr
    shop.redesign()
    shell.crawl(spider, site.url(), *ARCHIVED, code=3)
    done = shell.run("mend", "shop", "--write")
    advice = dict(re.findall(r"^parse\.(.+)\n  new: (.+)", done.stdout, re.MULTILINE))
    assert (advice["rows"], advice["fields.maker"]) == ('".tile"', '".brand"')
    assert advice["links to parse"] == """'a:lexbor-contains("Next")'"""
    assert ".card" in (shell.folder / spider).read_text()


@pytest.mark.parametrize(("sale", "every"), [*((sale, 10) for sale in SALES), ("struck", 1), ("named", 1)])
def test_a_former_price_is_never_taken_for_the_price(sale, every):
    shop = Shop(40)
    old = [one["price"] for one in shop.products]
    shop.redesign(sale, every)
    pages = product_pages(shop)
    repair = mend_field(list(zip(pages, old, strict=True)), lambda _: None, wanted_for("price", PRICE))
    assert [page.read(repair.field) for page in pages] == [one["price"] for one in shop.products]


def test_values_that_all_changed_are_found_by_their_shape_and_label():
    markup = '<p class="post">Delivery $4.90</p><dl><dt>Price</dt><dd>${}.50</dd></dl>'
    examples = [(scope(markup.format(number + 3)), number + 0.25) for number in range(20, 30)]
    repair = mend_field(examples, lambda _: None, wanted_for("price", PRICE))
    assert (examples[0][0].read(repair.field), repair.note) == (23.5, BY_SURROUNDINGS)


@pytest.mark.parametrize(
    "markup",
    [
        "<main>Delivery <span>${0}.90</span></main>",
        '<span class="shipping-price">${0}.90</span>',
        '<p>Pay <span class="price-part">${0}.90</span> each month</p>',
        '<main><span class="x9">${0}.25</span> <span class="y7">$18.00</span></main>',
    ],
)
def test_a_price_is_declined_if_only_doubtful_amounts_remain(markup):
    examples = [(scope(markup.format(number)), number + 0.25) for number in range(20, 30)]
    old = [scope(f'<main><span class="price">${value}</span></main>') for _, value in examples]
    with pytest.raises(Declined):
        mend_field(examples, old.__getitem__, wanted_for("price", PRICE))


@pytest.mark.parametrize("css", [".product-list .price", ".price-item--regular"])
def test_words_in_the_old_selector_do_not_make_a_former_price_the_wanted_one(css):
    markup = '<p><del class="was">${}.25</del> <b class="now">$18.00</b></p>'
    examples = [(scope(markup.format(number)), number + 0.25) for number in range(20, 23)]
    repair = mend_field(examples, lambda _: None, wanted_for("price", Field("", css, type="number")))
    assert repair.field.css == ".now"


def test_a_selector_that_works_is_left_alone_though_every_value_changed():
    markup = '<b class="price">${}</b><i class="history">${}</i>'
    examples = [(scope(markup.format(number + 1, number)), number) for number in range(20, 30)]
    assert mend_field(examples, lambda _: None, wanted_for("price", PRICE)) is None


@pytest.mark.parametrize(
    ("before", "path", "new", "after"),
    [
        ('[a]\nfollow = ".x" # y\n', ("a", "follow", 0, "css"), ".z", '[a]\nfollow = ".z" # y\n'),
        ('[[a.follow]]\ncss = ".x" # y\n', ("a", "follow", 0, "css"), ".z", '[[a.follow]]\ncss = ".z" # y\n'),
        ('[a.b]\ncss = ".x" # y\nattr = "id"\n', ("a", "b"), Field("", ".z"), '[a.b]\ncss = ".z" # y\n'),
        ('a.b = ".x" # y\n', ("a", "b"), Field("", None, json_ld="A.b"), 'a.b = {json_ld = "A.b"} # y\n'),
    ],
)
def test_an_edit_keeps_the_form_that_the_spec_was_written_in(before, path, new, after):
    assert edited(before, [(path, new)]) == after


@pytest.mark.parametrize("has_old_pages", [True, False])
def test_of_two_places_with_the_same_values_the_old_one_is_preferred_and_the_user_is_told(has_old_pages):
    def page(number, name):
        return scope(
            f'<h1>Parcel {number}</h1><p>Sent from</p><p id="city">Town {number}</p>'
            "<p>By road</p><hr><p>Its way</p>"
            f'<section><p>Going to</p><p class="{name}">Town {number}</p><p>Signed for</p></section>'
        )

    examples = [(page(number, "goal"), f"Town {number}") for number in range(6)]
    wanted = wanted_for("city", Field("", ".destination"))
    repair = mend_field(
        examples, lambda number: page(number, "destination") if has_old_pages else None, wanted
    )
    assert repair.field.css == (".goal" if has_old_pages else "#city")
    assert repair.note.startswith("2 places hold these values")
    assert ("where the old one did" in repair.note) == has_old_pages


@pytest.mark.parametrize("type", ["price", "date", "file"])
def test_a_typed_field_is_mended_and_keeps_its_type(type):
    def page(number, suffix):
        return scope(
            f'<p class="price{suffix}">£1{number}.50</p><p class="date{suffix}">{number} March 2024</p>'
            f'<a class="file{suffix}" href="/{number}.txt">Sample</a>'
        )

    old = Field("", f".{type}", type=type)
    examples = [(page(number, "-new"), page(number, "").read(old)) for number in range(1, 8)]
    assert mend_field(examples, lambda _: None, wanted_for(type, old)).field == Field(
        "", f".{type}-new", type=type
    )
