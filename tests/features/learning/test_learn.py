"""`learn` writes a spec that gives the values that it was shown."""

import re
import shlex
import tomllib

import pytest

from crawler import Client, testing
from crawler.demo.pages import PRODUCTS
from crawler.demo.server import demo_site
from crawler.errors import CrawleryError
from crawler.features.learning.learn import learn
from crawler.features.learning.listings import learn_links
from crawler.features.learning.spec_files import as_toml
from tests.features.learning.test_mend import scope
from tests.support.commands import ROOT
from tests.support.redesigned_shop import Shop
from tests.support.server import Reply

JSON_LD = '<script type="application/ld+json">{"@type": "Product", "name": "Mug &amp; lid"}</script>'


@pytest.mark.parametrize(
    ("markup", "typed", "value", "written"),
    [
        (f"{JSON_LD}<h1>Mug &amp; lid</h1>", ["Mug & lid"], "Mug & lid", '{json_ld = "Product.name"}'),
        ('<p class="css-1x9k2p name">Blue\n mug</p><p>x</p>', ["blue mug"], "Blue mug", '".name"'),
        (
            '<b class="cost">1.212,50&nbsp;€</b>',
            ["1212.50"],
            1212.5,
            '{css = ".cost", type = "number", decimal = ","}',
        ),
        ('<b class="cost">$12.50</b>', ["12,50 €"], 12.5, '{css = ".cost", type = "number", decimal = "."}'),
        ('<html lang="de"><b class="cost">1.212 €</b>', ["1212"], 1212, '{css = ".cost", type = "number"}'),
        (
            "<dl><dt>Size</dt><dd>L</dd><dt>Code</dt><dd>00417</dd></dl>",
            ["00417"],
            "00417",
            """'dt:lexbor-contains("Code") + dd'""",
        ),
        ("<p>Made here</p><p>SKU: K-12</p>", ["K-12"], "K-12", """{css = "p", regex = 'SKU:\\s*(.+)'}"""),
        (
            '<li>Home</li><ul id="tags"><li>tea<li>gift<li>blue</ul>',
            ["tea", "gift"],
            ["tea", "gift", "blue"],
            '{css = "#tags li", list = true}',
        ),
        (
            '<img class="photo" src="/a.png">',
            ["/a.png"],
            "http://shop.test/a.png",
            '{css = ".photo", type = "url"}',
        ),
        (
            '<i class="Card_label__x8Fq3">Blue mug</i><i>x</i>',
            ["Blue mug"],
            "Blue mug",
            """'[class*="Card_label__"]'""",
        ),
    ],
)
def test_a_value_is_found_as_people_copy_it_by_the_most_stable_selector(markup, typed, value, written):
    page = scope(markup)
    field = learn(page.page, {"it": typed}).fields["it"]
    assert (page.read(field), as_toml(field)) == (value, written)


def test_a_value_that_is_not_there_is_refused_with_the_nearest_text():
    with pytest.raises(CrawleryError, match='"Blue jug" is not on the page; the nearest text is "Blue mug"'):
        learn(scope("<h1>Blue mug</h1><p>Free delivery</p>").page, {"name": ["Blue jug"]})


def test_a_table_is_proposed_under_its_column_titles():
    rows = "".join(
        f"<tr><td>{city}</td><td>{size}</td></tr>" for city, size in (("Oslo", 7), ("Rome", 28), ("Riga", 6))
    )
    page = scope(f"<table><tr><th>City</th><th>Size</th></tr>{rows}</table>")
    learned = learn(page.page, {})
    items = [
        {name: row.read(field) for name, field in learned.fields.items()} for row in page.rows(learned.rows)
    ]
    assert items == [{"city": "Oslo", "size": 7}, {"city": "Rome", "size": 28}, {"city": "Riga", "size": 6}]


def test_fields_that_repeat_together_become_the_rows_of_every_page(shell, serve):
    shop = Shop(50)
    site = serve({"*": shop})
    fields = [f"--field={name}={one[name]}" for one in shop.products[:2] for name in ("name", "price")]
    done = shell.run(
        "learn", site.url(), *fields, "--retries", 1, "--header", "X-Key: secret", "-o", "shop.toml"
    )
    assert shop.products[5]["name"] in done.stderr
    spec = (shell.folder / "shop.toml").read_text()
    assert "retries = 1" in spec
    assert "secret" not in spec
    assert shell.crawl("shop.toml") == [{"name": one["name"], "price": one["price"]} for one in shop.products]


def test_a_listing_needs_no_examples(shell, serve):
    shop = Shop(50)
    site = serve({"*": shop})
    shell.run("learn", site.url(), "-o", "shop.toml")
    assert shell.crawl("shop.toml") == [
        {
            "title": one["name"],
            "link": site.url(f"/p/{number}"),
            "maker": one["maker"],
            "card_cost": one["price"],
        }
        for number, one in enumerate(shop.products)
    ]


def test_the_readme_learns_the_sample_shop(shell):
    learning, running = re.search(
        r"^crawlery (learn .*)\ncrawlery (run .*)", (ROOT / "README.md").read_text(), re.M
    ).groups()
    with demo_site() as url:
        for line in (learning, running):
            shell.run(*shlex.split(line.replace("http://127.0.0.1:8800", url.rstrip("/")), comments=True))
    assert len((shell.folder / "products.csv").read_text().splitlines()) == 1 + len(PRODUCTS)


def test_a_number_in_a_row_gets_a_selector_though_it_is_the_first_there():
    rows = "".join(
        f'<li><b>{name}</b><i class="cost">{cost}</i></li>' for name, cost in (("Mug", 10), ("Jug", 13))
    )
    learned = learn(scope(f"<ul>{rows}</ul>").page, {"name": ["Mug", "Jug"], "price": ["10", "13"]})
    assert learned.fields["price"].css == ".cost"


@pytest.mark.parametrize(
    "markup",
    [
        "<p><b>Format:</b> {format}<br><b>Publisher:</b> {publisher}<br><b>Year:</b> 2009</p>",
        "<p><strong>Format</strong>: {format}<br><strong>Publisher</strong>: {publisher}<br>More</p>",
        "<p>Format: {format}<br>Publisher: {publisher}<br>Year: 2009</p>",
    ],
)
def test_a_neighbouring_value_is_not_taken_for_a_part_of_the_label(markup):
    field = learn(scope(markup.format(format="Paperback", publisher="Zebra")).page, {"it": ["Zebra"]}).fields[
        "it"
    ]
    assert scope(markup.format(format="Hardcover", publisher="Tide Books")).read(field) == "Tide Books"


def book(number):
    """The first book is also the one that every page recommends."""
    return f'<p id="pick">Book 0</p><div><div><span>Book {number}</span></div></div>'


def test_other_pages_overrule_a_selector_that_is_right_only_by_chance():
    alone = learn(scope(book(0)).page, {"name": ["Book 0"]}).fields["name"]
    checked = learn(scope(book(0)).page, {"name": ["Book 0"]}, [scope(book(n)).page for n in (1, 2)]).fields[
        "name"
    ]
    assert (scope(book(7)).read(alone), scope(book(7)).read(checked)) == ("Book 0", "Book 7")


def test_saved_pages_beside_the_given_one_are_found_by_themselves(tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.html").write_text(book(number))
    (tmp_path / "other.html").write_text("<table><tr><td>Nothing like a book</td></tr></table>")
    learned = Client.learn(tmp_path / "0.html", {"name": "Book 0"})
    assert list(learned.checked.values()) == [[{"name": "Book 1"}], [{"name": "Book 2"}]]


def test_similar_pages_are_found_through_a_listing_without_breaking_robots_txt_or_logging_out(serve):
    links = "".join(f'<a href="/books/{name}">{name}</a>' for name in ("0", "1", "2", "3", "logout"))
    routes = {f"/books/{number}": Reply(book(number) + '<a href="/books/">All</a>') for number in range(4)}
    robots = Reply("User-agent: *\nDisallow: /books/3", type="text/plain")
    site = serve(routes | {"/books/": Reply(links), "/robots.txt": robots})
    learned = Client.learn(
        site.url("/books/0"), {"name": "Book 0"}, rate=0, header=["Accept-Language: pt", "X-Key: s3"]
    )
    assert list(learned.checked.values()) == [[{"name": "Book 1"}], [{"name": "Book 2"}]]
    assert [hit.target for hit in site.hits] == ["/books/0", "/robots.txt", "/books/", "/books/1", "/books/2"]
    assert tomllib.loads(learned.text)["options"]["header"] == ["Accept-Language: pt"]


@pytest.mark.parametrize("names", [("name", "price"), ("name", "price", "sku"), ("sku",)])
@pytest.mark.parametrize("gives_its_page", [False, True])
def test_a_listing_and_the_values_of_one_product_give_a_spec_for_the_whole_shop(
    shell, serve, names, gives_its_page
):
    shop = Shop(30)
    site = serve({"*": shop})
    fields = [f"--field={name}={shop.products[3][name]}" for name in names]
    shell.run(
        "learn", site.url(), *[site.url("/p/3")] * gives_its_page, *fields, "--rate=0", "-o", "shop.toml"
    )
    expected = [{name: one[name] for name in names} for one in shop.products]
    assert sorted(shell.crawl("shop.toml"), key=str) == sorted(expected, key=str)


@pytest.mark.parametrize(
    "paths",
    [
        ["mug.html", *(f"p/{number}.html" for number in range(5))],
        ["mug.html", "cup.html", *(f"p/{number}.html" for number in range(4))],
        [f"{shelf}/{number}.html" for shelf in ("mugs", "pans", "pots") for number in range(2)],
    ],
)
def test_a_listing_leads_to_all_its_records_even_if_the_examples_url_is_unlike_theirs(paths):
    rows = (
        f'<div class=product><a href="{path}">Thing {n}</a> <b>M-{n}</b></div>'
        for n, path in enumerate(paths)
    )
    listing = testing.page('<a href="/about">About</a><h1>Kitchen</h1>' + "".join(rows), "https://shop.test/")
    detail = testing.page("<h1>Thing 0</h1>", f"https://shop.test/{paths[0]}")
    assert len(listing.links(learn_links(listing, detail, detail.url).to_details)) == 6


def test_records_of_another_class_and_with_other_urls_are_not_followed():
    card = '<div class="card {0}"><a href="/{0}/{1}">A {0}, number {1}</a> <b>${1}.50</b></div>'
    cards = [card.format(kind, n) for kind, count in (("product", 3), ("post", 4)) for n in range(count)]
    listing = testing.page("<h1>Kitchen</h1>" + "".join(cards), "https://shop.test/")
    detail = testing.page("<h1>A product</h1>", "https://shop.test/product/0")
    assert len(listing.links(learn_links(listing, detail, detail.url).to_details)) == 3


def test_a_page_whose_only_repeats_are_its_menus_is_declined():
    entries = "".join(
        f'<li><a href="/{word}">{word}</a><ul><li><a href="/{word}/a">Rules of {word}</a></ul>'
        for word in ("Court", "Clerk", "Forms")
    )
    with pytest.raises(CrawleryError, match="no repeated records"):
        learn(scope(f"<div><ul>{entries}</ul></div><h1>Opinions</h1><p>There are none today.</p>").page, {})
