from datetime import UTC, date, datetime

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler import Price, UsageError, testing

LOCALES = [
    "en-US",
    "en-GB",
    "en-IN",
    "de-DE",
    "de-CH",
    "fr-FR",
    "es-ES",
    "es-MX",
    "pt-BR",
    "ru-RU",
    "sv-SE",
    "ja-JP",
]


def page(markup, language="", host="shop.example"):
    return testing.page(f'<html lang="{language}"><p>{markup}</p>', url=f"https://{host}/")


@pytest.mark.parametrize(
    ("language", "markup", "number"),
    [
        ("de", "1.299 €", 1299),
        ("de", "1,299 kg", 1.299),
        ("de", "4.5 von 5", 4.5),
        ("en", "1.299", 1.299),
        ("en", "$3.459 a gallon", 3.459),
        ("en", "12,50 €", 12.5),
        ("fr", "1.299 €", 1299),
        ("nl", "€ 1.299,-", 1299),
        ("en", "1.299 KWD", 1.299),
        ("", "$1,299", 1299),
        ("", "1.299,50", 1299.5),
        ("", "1,299,000", 1299000),
        ("", "0,125", 0.125),
        ("en", "$12<sup>99</sup>", 12.99),
        ("en", '<sup>$</sup>1,299<span class="price-cents">00</span>', 1299),
        ("fr", "12€<sup>99</sup>", 12.99),
        ("de", "12<sup>,99</sup>", 12.99),
        ("en", "120 m<sup>2</sup>", 120),
        ("en", "1,200<sup>[3]</sup>", 1200),
        ("en", "$12.99<sup>1</sup>", 12.99),
        ("en", "1.2k views", 1200),
        ("en", "$1.5m", 1_500_000),
        ("en", "2.5 million", 2_500_000),
        ("de", "2,5 Mio. Aufrufe", 2_500_000),
        ("de", "1 Billion", 10**12),
        ("ja", "1.2万回", 12_000),
        ("en", "100m", 100),
        ("en", "2700K", 2700),
        ("en", "5kg", 5),
        ("en", "16MB", 16),
        ("en", "38 M", 38),
        ("en", "$20 M size", 20),
        ("de", "6 Bio-Eier", 6),
        ("en", "1½ cups", 1.5),
        ("en", "1 1/2 cups", 1.5),
        ("fr", "12€99", 12.99),
        ("en", "<span>$12</span><span>99</span>", 12.99),
        ("en", "<del>$20</del> <ins>$15</ins>", 15),
    ],
)
def test_a_number_is_the_one_that_a_reader_of_the_page_sees(language, markup, number):
    assert page(markup, language).number("p") == number


@pytest.mark.parametrize(
    ("language", "markup"),
    [
        ("", "1.299"),
        ("", "1,299 reviews"),
        ("en", "1.299 €"),
        ("de", "$1,299"),
        ("fr", "3.141"),
        ("en", "10<sup>23</sup>"),
    ],
)
def test_a_number_that_could_be_read_in_two_ways_is_refused(language, markup):
    with pytest.raises(ValueError, match=r"two ways|raised digits"):
        page(markup, language).number("p")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(LOCALES), st.integers(0, 10**9), st.integers(0, 3))
def test_whatever_a_language_writes_is_read_back(locale, digits, decimals):
    number, name = digits / 10**decimals, locale.replace("-", "_")
    assert page(format_decimal(number, locale=name), locale).number("p") == number
    assert page(format_currency(digits / 100, "EUR", locale=name), locale).price("p") == Price(
        digits / 100, "EUR"
    )


@pytest.mark.parametrize(
    ("markup", "language", "host", "price"),
    [
        ("$12.50", "en", "a.example", Price(12.5, "USD")),
        ("$12.50", "en-US", "a.com.au", Price(12.5, "AUD")),
        ("$12.50 CAD", "en", "a.example", Price(12.5, "CAD")),
        ("$ 12,50", "es", "a.example", Price(12.5, None)),
        ("199 kr", "sv", "a.example", Price(199, "SEK")),
        ("199 kr", "", "a.example", Price(199, None)),
        ("R$ 1.299", "pt-BR", "a.example", Price(1299, "BRL")),
        ("<del>£20</del> <ins>£15</ins>", "en", "a.example", Price(15, "GBP")),
        ("Was £20, now £15", "en", "a.example", Price(15, "GBP")),
        ("-25% 2 for £5", "en", "a.example", Price(5, "GBP")),
        ("12 € 15 €", "de", "a.example", Price(12, "EUR")),
        ("12<sup>99</sup>", "en", "a.example", Price(12.99, None)),
        ("De R$ 20,00 por R$ 15,00", "pt", "a.example", Price(15, "BRL")),
        ('<b class="old-price">£20</b> <b class="cold-brew">£15</b>', "en", "a.example", Price(15, "GBP")),
        ('<del>9 €</del><b class="screen-reader-text">Alt: 9 €</b> 5 €', "de", "a.example", Price(5, "EUR")),
        ("99p", "en", "a.example", Price(0.99, "GBP")),
        ("Ask us", "en", "a.example", None),
    ],
)
def test_a_price_has_the_amount_to_pay_and_a_currency_that_is_certain(markup, language, host, price):
    assert page(markup, language, host).price("p") == price


@pytest.mark.parametrize(
    ("language", "markup"),
    [
        ("", "2024-03-05T23:30:00-08:00"),
        ("", '<time datetime="2024-03-05">last Tuesday</time>'),
        ("", "Published on 5th March 2024 by the office"),
        ("", "Tue, Mar 5, 2024 at 9:30"),
        ("en", "5. März 2024"),
        ("", "05.03.24"),
        ("en-US", "03/05/2024"),
        ("en-GB", "05/03/2024"),
        ("pl", "5 marca 2024"),
        ("ja", "2024年3月5日"),
        ("en", "Posted 3 days ago"),
        ("en", "Version 3.11.10 (March 5, 2024)"),
        ("ja", "24/03/05"),
        ("hu", "2024. március 5."),
        ("de", "vor 3 Tagen"),
    ],
)
def test_a_date_is_read_by_the_pages_language(language, markup):
    shown = page(markup, language)
    shown.fetched_at = datetime(2024, 3, 8, 12, tzinfo=UTC).timestamp()
    assert shown.date("p") == date(2024, 3, 5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from(LOCALES),
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["short", "medium", "long"]),
)
def test_a_date_as_any_language_writes_it_is_read_back(locale, day, length):
    assert page(format_date(day, length, locale.replace("-", "_")), locale).date("p") == day


@pytest.mark.parametrize("text", ["03/05/2024", "June 2010", "5 March", "31.02.2024", "12"])
def test_a_date_that_is_not_certain_is_refused(text):
    with pytest.raises(ValueError, match=text):
        page(text, "en").date("p")


def test_yes_and_no_are_read_and_other_words_are_refused():
    texts = {
        "Yes": True,
        "✔️": True,
        "In stock (3)": True,
        "Nein": False,
        "Plus en stock": False,
        "0 in stock": False,
        "Currently unavailable": False,
        "": None,
    }
    assert {text: page(text).boolean("p") for text in texts} == texts
    for text in ("Ships in a week", "Back in stock soon", "Nie jest dostępny", "None available"):
        with pytest.raises(ValueError, match="neither"):
            page(text).boolean("p")


def test_an_element_or_a_text_is_read_like_a_match():
    shown = page("<b>1.299</b> 03/05/2024", "de")
    assert (shown.select("b")[0].number(), shown.number(text="2.500"), shown.number("b", decimal=".")) == (
        1299,
        2500,
        1.299,
    )
    assert (shown.number("i"), shown.number(text=None), shown.date("p", order="MDY")) == (
        None,
        None,
        date(2024, 3, 5),
    )
    with pytest.raises(UsageError, match="order"):
        shown.date("p", order="day first")
