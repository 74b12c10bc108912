import pytest

from crawler import CrawleryError, PageError
from crawler.spiders.loading import load_spider
from crawler.testing import run

URL = "https://example.com/"
SHOP = """\
start = ["{site}/"]

[options]
max-depth = 5

[pages.list]
follow = [
  "a.next",
  { rows = ".card", css = "a", to = "product", link_text = "名称", pass.price = ".price" },
]

[pages.product]
rows = "li"
fields.size = {}
fields.id = { attr = "data-id", type = "number" }
"""
PAGES = {
    URL: '<p class=card><a href=tea>Tea</a><i class=price>2</i></p><a class=next href="?p=2"></a>',
    URL + "?p=2": '<p class=card><a href=mug>Mug</a></p><a class=next href="/"></a>',
    URL + "tea": "<li data-id=1>S<li data-id=2>L",
    URL + "mug": "<li>XL",
}


@pytest.fixture
def spec(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "shop.toml").write_bytes(text.encode(encoding))
        return tmp_path / "shop.toml"

    return write


def test_a_spec_pages_through_a_list_and_passes_values_down_to_rows(spec):
    result = run(spec(SHOP), PAGES, arguments={"site": URL[:-1]})
    assert result.items == [
        {"size": "S", "id": 1, "price": "2", "名称": "Tea"},
        {"size": "L", "id": 2, "price": "2", "名称": "Tea"},
        {"size": "XL", "id": None, "price": None, "名称": "Mug"},
    ]
    assert len(result.requests) == len(PAGES)
    assert load_spider(spec(SHOP)).options == {"max_depth": 5}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_reads_the_same_however_it_was_saved(spec, encoding, newline):
    clean = load_spider(spec(SHOP)).source
    assert load_spider(spec(SHOP.replace("\n", newline), encoding)).source == clean


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_a_spec_in_utf32_or_in_utf16_without_a_byte_order_mark_is_refused(spec, encoding):
    with pytest.raises(CrawleryError, match="line 1: the text is not UTF-8; save it as UTF-8"):
        load_spider(spec(SHOP, encoding))


def test_a_spec_in_a_legacy_encoding_is_refused_not_guessed_at(spec):
    with pytest.raises(CrawleryError, match="line 9: the text is not UTF-8; save it as UTF-8"):
        load_spider(spec(SHOP, "gbk"))


def read(spec, field, html):
    return run(spec(f"pages.home.fields.value = {field}"), {URL: html}).items[0]["value"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ('"li"', "SKU-12 red"),
        ('"table"', None),
        ('{ css = "li", list = true }', ["SKU-12 red", "none", "SKU-7"]),
        (r"{ css = 'li', regex = 'SKU-(\d+)', list = true }", ["12", "7"]),
        ("{ css = 'li', type = 'number', list = true }", [12, 7]),
        ("{ regex = 'r.d' }", "red"),
        ('{ css = "a", attr = "href" }', "x"),
        ('{ css = "a", attr = "href", type = "url" }', URL + "x"),
        ('{ css = "a", type = "url" }', URL + "x"),
        ('{ type = "url" }', URL),
        ('{ css = "a", type = "html" }', '<a href="x">red</a>'),
        ('{ xpath = "//li[last()]" }', "SKU-7"),
    ],
)
def test_a_field_picks_its_value(spec, field, expected):
    assert read(spec, field, "<li>SKU-12 <a href=x>red</a><li>none<li>SKU-7") == expected


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("$1,299.50", ".", 1299.5),
        ("1.299,50 €", ",", 1299.5),
        ("1\u202f299,5", ",", 1299.5),
        ("CHF 1'299.-", ".", 1299),
        ("₹1,23,456", ".", 123456),
        ("Rs.500.", ".", 500),
        ("-$5", ".", -5),
        ("−.5", ".", -0.5),
        ("4.5 12 reviews", ".", 4.5),
        ("4.5 120 reviews", ".", 4.5),
        ("1.5e3", ".", 1500),
        ("１２", ".", 12),
        ("￥１，２９９．５", ".", 1299.5),
        ("١٬٢٩٩٫٥", ".", 1299.5),
        ("-R$ 5,50", ",", -5.5),
        ("–3 °C", ".", -3),
        ("Tea – $ 3", ".", 3),
        ("sold out", ".", None),
    ],
)
def test_a_number_is_read_as_people_write_it(spec, text, decimal, expected):
    assert read(spec, f"{{ type = 'number', decimal = '{decimal}' }}", text) == expected


def test_a_no_break_space_groups_the_digits_of_an_attribute_too(spec):
    assert read(spec, "{ css = 'b', attr = 'title', type = 'number' }", "<b title='1&nbsp;299'>") == 1299


@pytest.mark.parametrize("text", ["12,50", "0,125", "1.299,50", "1.2.3"])
def test_a_number_that_does_not_fit_the_decimal_mark_fails_the_page(spec, text):
    with pytest.raises(PageError, match=f'pages.home.fields.value: "{text}" is not a number'):
        read(spec, "{ type = 'number', decimal = '.' }", text)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("css = 'b', type = 'price'", {"amount": 1299.0, "currency": "EUR"}),
        ("css = 'b', attr = 'data-kg', type = 'number'", 1.299),
        ("json_ld = 'Product.weight', type = 'number'", 1.299),
        ("css = 'i', type = 'date'", "2024-03-05"),
        ("css = 'i', type = 'date', order = 'MDY'", "2024-05-03"),
        ("css = 'u', type = 'boolean'", False),
        ("css = 'u', regex = 'Aus', type = 'boolean'", True),
        ("css = 'button', attr = 'disabled', type = 'boolean', list = true", [True, False]),
        ("css = 'table', type = 'boolean'", None),
    ],
)
def test_a_typed_field_reads_by_the_pages_language_except_what_is_meant_for_programs(spec, field, expected):
    html = """<html lang=de><script type="application/ld+json">{"@type": "Product", "weight": 1.299}</script>
    <b data-kg="1.299"><s>1.499 €</s> 1.299 €</b><i>05/03/2024</i><u>Ausverkauft</u>
    <button disabled></button><button></button>"""
    assert read(spec, f"{{ {field} }}", html) == expected


def test_a_value_that_could_be_read_in_two_ways_fails_by_its_fields_name(spec):
    with pytest.raises(PageError, match=r'pages.home.fields.value: "1.299" could be read .* set decimal'):
        read(spec, "{ type = 'number' }", "1.299")


def test_a_file_field_downloads_its_link(spec):
    file = spec("pages.home.fields.manual = { css = 'a', type = 'file' }")
    result = run(file, {URL: "<a href='a.txt'>Manual</a>", URL + "a.txt": "the manual"})
    assert result.files[result.items[0]["manual"]] == b"the manual"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("start", "strat", 'strat: unknown key; did you mean "start"?'),
        ('"{site}/"', "7", "start[1]: must be text in quotes"),
        ("max-depth", "max-dept", 'unknown option "max-dept"; did you mean "max_depth"?'),
        ("fields.size", "feilds.size", 'pages.product.feilds: unknown key; did you mean "fields"?'),
        ('to = "product"', 'to = "prodcut"', 'pages.list.follow[2].to: "prodcut" is unknown; did you mean'),
        ('to = "product", ', "", "pages.product: nothing leads here"),
        ('css = "a", ', "", "pages.list.follow[2].css: missing"),
        ('"a.next"', '"a::attr(href)"', 'pages.list.follow[1]: "a::attr(href)" is not a CSS selector'),
        ('".price"', '"["', 'pages.list.follow[2].pass.price: "[" is not a CSS selector'),
        ('"number"', '"numbr"', 'pages.product.fields.id.type: "numbr" is unknown; did you mean "number"?'),
        ("size = {}", 'size = { list = "yes" }', "fields.size.list: must be true or false"),
        ("size = {}", "size = { regex = '(' }", "fields.size.regex: not a regular expression"),
        ("size = {}", r'size = { regex = "\bS" }', "single quotes"),
        ("size = {}", r'size = { regex = "\d" }', "single quotes"),
        ("size = {}", "size = { xpath = '//[' }", "fields.size.xpath: "),
        ("size = {}", "size = 3", "fields.size: must be a selector"),
        ('rows = "li"', "", "fields.id.attr: needs css"),
        ('"li"', "“li”", "line 13: not valid TOML: Invalid value; use straight quotes"),
        ('"data-id"', '""', "fields.id.attr: is empty"),
        ("start", "```toml\nstart", "remove the ``` lines"),
        (SHOP, "", "pages: missing"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_reported_by_its_key(spec, old, new, message):
    with pytest.raises(CrawleryError, match=r"^shop\.toml") as caught:
        load_spider(spec(SHOP.replace(old, new)))
    assert message in str(caught.value)


def test_a_placeholder_in_start_must_be_given(spec):
    with pytest.raises(CrawleryError, match="--arg site=VALUE"):
        load_spider(spec(SHOP)).start({})
