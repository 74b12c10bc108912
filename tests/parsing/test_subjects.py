import json
from datetime import date

import pytest

from crawler import Product, testing

URL = "https://shop.example/mug"
BUY = '<form action="/basket/add"><button>Add to basket</button></form>'
HEADER = '<header><div class="mini-cart">Basket: £0.00</div><p>Free delivery over £50</p></header>'


def json_ld(**values):
    return f'<script type="application/ld+json">{json.dumps(values).replace("type", "@type")}</script>'


def cards(count):
    card = '<li><a href="/p{0}"><img src="/{0}.jpg"></a><h3><a href="/p{0}">Jug {0}</a></h3>'
    card += '<p class="price">£{0}.25</p>'
    return f"<ul>{''.join(card.format(number + 1) + BUY for number in range(count))}</ul>"


def product(markup, language="en"):
    start = f'<html lang="{language}"><title>Blue mug | The shop</title>{HEADER}'
    return testing.page(start + markup, URL).product()


@pytest.mark.parametrize(
    "markup",
    [
        json_ld(
            type="Product",
            name="Blue mug",
            sku="M-1",
            image={"type": "ImageObject", "url": "/mug.jpg"},
            offers=[{"price": 12.5, "priceCurrency": "GBP", "availability": "https://schema.org/InStock"}],
        ),
        """<div itemscope itemtype="https://schema.org/Product"><h1 itemprop="name">Blue mug</h1>
        <img itemprop="image" src="/mug.jpg"><i itemprop="sku">SKU: M-1</i><div itemprop="offers" itemscope>
        <b itemprop="price">£12.50</b><link itemprop="availability" href="https://schema.org/InStock"></div>
        <p itemprop="isRelatedTo" itemscope itemtype="https://schema.org/Product">
        <b itemprop="name">Jug</b></div>""",
        """<meta property="og:type" content="product"><meta property="og:image" content="/mug.jpg">
        <meta property="product:price:amount" content="12.50">
        <meta property="product:price:currency" content="GBP">
        <meta property="product:availability" content="in stock">
        <meta property="product:retailer_item_id" content="M-1">""",
        f"""<div class="gallery"><img src="/blank.gif" data-src="/mug.jpg"></div><h1>Blue mug</h1>
        <p class="price"><del>£20.00</del> <span>£12<sup>50</sup></span></p><p>Or 3 payments of £4.17</p>
        <p>In stock</p>{BUY}<table><tr><th>Item no.</th><td>M-1</td></tr></table>""",
    ],
    ids=["JSON-LD", "microdata", "OpenGraph", "the page itself"],
)
def test_each_source_gives_the_same_product(markup):
    images = ["https://shop.example/mug.jpg"]
    assert product(markup + cards(8)) == Product(
        URL, "Blue mug", 12.5, "GBP", "M-1", None, None, "in_stock", images, None
    )


@pytest.mark.parametrize("declared", ["20.00", "1250"])
def test_the_shown_price_corrects_a_declared_one_that_is_the_former_price_or_in_cents(declared):
    data = json_ld(type="Product", name="Blue mug", offers={"price": declared})
    assert product(f'{data}<h1>Blue mug</h1><p class="price"><s>£20.00</s> <b>£12.50</b></p>').price == 12.5


@pytest.mark.parametrize("price", ["", '<p class="price">1.299 €</p>', '<p class="price">£0.00</p>'])
def test_a_price_that_is_not_certain_is_null_and_never_that_of_another_product(price):
    found = product(f"<h1>Blue mug</h1>{price}<p>SKU: M-1</p>{BUY}{cards(3)}")
    assert (found.sku, found.price, found.currency) == ("M-1", None, None)


@pytest.mark.parametrize(
    "markup", [cards(0), cards(1), cards(2), cards(20), "<p>Worth £5 in 1990, it was a gift.</p>"]
)
def test_a_listing_or_a_text_is_no_product(markup):
    assert product(f"<h1>Blue mug</h1>{markup}") is None


SKU_AND_PRICE = "<i class=sku>M-{0}</i> <b class=price>${0}.50</b>"


def rows(row):
    markup = "".join(row.format(number) for number in range(1, 6))
    return f"<table>{markup}</table>" if row.startswith("<tr") else markup


@pytest.mark.parametrize(
    "row",
    [
        f'<div class=product><a href="/p/{{0}}">Mug {{0}}</a> {SKU_AND_PRICE}</div>',
        f'<li class="item odd"><a href="/item.php?id={{0}}">Mug {{0}}</a> {SKU_AND_PRICE}{BUY}</li>',
        '<p><a href="saddle-{0}.html">Mug {0}</a> <i>SKU: M-{0}</i> <b class=price>${0}.50</b></p>',
        '<tr><td><a href="/p/{0}">Mug {0}</a><td class=sku>M-{0}<td class=price>${0}.50',
    ],
)
def test_a_plain_listing_with_skus_is_no_product(row):
    assert product(f"<h1>Kitchen</h1>{rows(row)}") is None


def test_one_odd_row_does_not_make_a_plain_listing_a_product():
    row = f'<li><a href="/p/{{0}}">Mug {{0}}</a> {SKU_AND_PRICE}</li>'
    odd = f'<li><a href="/p/bread-basket">Bread basket</a> <em>Sale</em> {SKU_AND_PRICE.format(9)}</li>'
    assert product(f"<h1>Kitchen</h1><ul>{rows(row)}{odd}</ul>") is None


def test_a_declared_product_keeps_the_price_of_its_first_variant_wherever_its_rows_lead():
    row = f'<li><a href="/p/{{0}}">Size {{0}}</a> {SKU_AND_PRICE}</li>'
    assert product(f"{json_ld(type='Product', name='Blue mug')}<h1>Blue mug</h1>{rows(row)}").price == 1.5


@pytest.mark.parametrize(
    "row",
    [
        *(
            f'<div class=product><a href="{link}">Size {{0}}</a> {SKU_AND_PRICE}</div>'
            for link in (
                "#size-{0}",
                "?size={0}",
                "/cart/add/{0}",
                "/sheets/m-{0}.pdf",
                "/sizes",
                "/mug/?size={0}",
                "/mug/size-{0}",
                "/mug-{0}",
                "/warenkorb/neu/{0}",
            )
        ),
        '<tr><td><a class=sku href="/sku/{0}">M-{0}</a><td>{0}00 ml<td class=price>${0}.50',
        f'<tr class=product><td>{{0}}00 ml<td>{SKU_AND_PRICE}<td><a href="/get/{{0}}">Add to cart</a>',
    ],
)
def test_a_product_with_a_row_for_each_variant_is_a_product(row):
    found = product(f"<h1>Blue mug</h1>{rows(row)}")
    assert (found.name, found.sku, found.price) == ("Blue mug", "M-1", 1.5)


@pytest.mark.parametrize(
    "other", ['See <a href="/shipping">shipping</a>.', f'<a href="/p/2">Jug</a> {SKU_AND_PRICE.format(2)}']
)
def test_a_product_that_begins_with_its_brand_is_not_taken_for_a_row_of_a_listing(other):
    own = f'<a href="/acme">Acme</a> {SKU_AND_PRICE.format(1)}'
    found = product(f"<h1>Blue mug</h1><div class=product>{own}</div><div class=product>{other}</div>")
    assert (found.sku, found.price) == ("M-1", 1.5)


@pytest.mark.parametrize(
    ("path", "title", "is_product"),
    [
        ("shop?page=3", "Shop, page 3", False),
        ("?page=17", "Blue mug", True),
        ("shop?p=3", "Shop, page 3", False),
        ("?p=3", "Blue mug", True),
        ("shop/page/3/", "Shop, page 3", False),
        ("shop/page-3.html", "Shop, page 3", False),
        ("shop?per-page=20&page=3", "Shop, page 3", False),
        ("shop?a=1;product-page=3", "Shop, page 3 of 3", False),
        ("shop/page-3.php", "Shop, page 3", False),
        ("?p=3", "Page 3 poster", True),
        ("p/page-3-poster", "Page 3 poster", True),
        ("art/comic-300-page-12", "Comic 300, page 12", True),
    ],
)
def test_a_listings_last_page_with_one_price_is_no_product(path, title, is_product):
    markup = f"<html lang=en><h1>{title}</h1><div class=product><span class=price>$9.90</span></div>"
    assert bool(testing.page(markup, f"https://shop.example/{path}").product()) == is_product


TEXT = "".join(
    f"<p>In week {n}, we noted every tide, and the crews read it before they set out at six.</p>"
    for n in range(8)
)


def article(markup):
    return testing.page(
        f"<html lang=en><title>High tide | The blog</title>{markup}", "https://blog.example/tide"
    ).article()


@pytest.mark.parametrize(
    "markup",
    [
        json_ld(
            type="BlogPosting",
            headline="High tide",
            datePublished="2024-03-05T23:00:00-08:00",
            author={"name": "Ada Byron"},
        )
        + f"<main><h1>High tide</h1>{TEXT}</main>",
        f"""<div itemscope itemtype="https://schema.org/Article"><h1 itemprop="headline">High tide</h1>
        <a itemprop="author" href="/ada">Ada Byron</a>
        <meta itemprop="datePublished" content="2024-03-05">{TEXT}</div>""",
        f'<article><h1>High tide</h1><p class="byline">By Ada Byron</p><p>5 March 2024</p>{TEXT}</article>',
    ],
    ids=["JSON-LD", "microdata", "the page itself"],
)
def test_each_source_gives_the_same_article(markup):
    found = article(markup)
    assert (found.title, found.author, found.date) == ("High tide", "Ada Byron", date(2024, 3, 5))
    assert found.content.count("In week") == 8


def test_an_index_a_page_about_the_site_or_a_product_is_no_article():
    post = f'<article><h2><a href="/a">Low tide</a></h2><time datetime="2024-03-05"></time>{TEXT}</article>'
    assert article(f"<h1>High tide</h1>{post}") is article(f"<h1>High tide</h1>{post * 3}") is None
    assert article(f"<main><h1>High tide</h1>{TEXT}</main><footer>© 2024</footer>") is None
    assert (
        article(json_ld(type="Product", name="High tide") + f"<h1>High tide</h1><p>5 March 2024</p>{TEXT}")
        is None
    )


def test_a_list_of_dated_links_is_no_article_but_a_short_dated_post_is_one():
    time = '<time datetime="2024-03-05">5 March</time>'
    assert (
        article(f'<article><h1>High tide</h1><ul><li>{time}<a href="/a">Low tide</a></ul></article>') is None
    )
    post = f"<article><h2>High tide</h2>{time}<p>It came at six.</p></article>"
    assert article(f'<h1><a href="./">The blog</a></h1>{post}').title == "High tide"


def test_the_code_and_the_stock_are_those_of_the_variant_whose_price_is_shown():
    offers = [
        {"price": 9, "sku": "S", "availability": "OutOfStock"},
        {"price": 12, "sku": "L", "availability": "InStock"},
    ]
    found = product(
        json_ld(type="Product", name="Blue mug", offers=offers) + '<h1>Blue mug</h1><p class="price">£12</p>'
    )
    assert (found.price, found.sku, found.availability) == (12, "L", "in_stock")


@pytest.mark.parametrize("names", ["product_cat-washing", "product_tag-bestseller", "cold-brew", "col-s-6"])
def test_a_class_that_only_looks_like_a_sign_hides_no_price(names):
    assert product(f'<h1>Blue mug</h1><div class="{names}"><p class="price">£4.00</p>{BUY}</div>').price == 4
