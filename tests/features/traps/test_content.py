"""What counts as a page's content, once its noise and what repeats its URL are taken away."""

from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPHeaderDict

from crawler.features.traps.content import pieces_of
from crawler.features.traps.links import PageLinks
from crawler.features.traps.noise import Noise
from crawler.features.traps.suspects import may_be_in_trap
from crawler.features.traps.urls import parts_of, step_between
from crawler.model.download import Response
from crawler.model.urls import resolve
from crawler.parsing.links.anchors import page_urls
from crawler.parsing.page import Page

ORIGIN = "http://a.test"
NOON = datetime(2020, 6, 1, 12, 10, tzinfo=UTC).timestamp()


def pieces(path, body, fetched_at=NOON):
    headers = HTTPHeaderDict({"Content-Type": "text/html; charset=utf-8"})
    page = Page(Response(ORIGIN + path, 200, headers, body.encode(), "text/html"), fetched_at=fetched_at)
    return pieces_of(page, PageLinks(page.url, page_urls(page.tree, page.url, "utf-8")))


def content(path, body, noise=None, **more):
    return {piece.text for piece in (noise or Noise()).remove(pieces(path, body, **more), "pattern")}


def noise_in(first, second):
    noise = Noise().with_rules_from(pieces("/", first), pieces("/", second), "pattern")
    return Noise.from_json(noise.to_json().encode())


@pytest.mark.parametrize(
    ("path", "body", "other_path", "other_body"),
    [
        ("/?page=7", "Page 7", "/?page=1250", "Page 1,250"),
        ("/?page=7", "Showing 61 to 70", "/?page=90", "Showing 891 to 900"),
        ("/?page=7", "Showing 43 to 49", "/?page=900", "Showing 6,294 to 6,300"),
        ("/?page=7", "1401-1600", "/?page=90", "18001-18200"),
        ("/?start=140", "Page 8", "/?start=2000", "Page 101"),
        ("/?q=red+hat", "Nothing for Red Hat", "/?q=cap", "Nothing for cap"),
        ("/2031/03/05", "Wednesday, March 5th, 2031", "/2040/12/21", "Friday, December 21st, 2040"),
        ("/?d=05.03.2031", "Mittwoch, 5. März 2031", "/?d=21.12.2040", "Freitag, 21. Dezember 2040"),
        ("/?d=20310305", "5 de marzo de 2031", "/?d=20401221", "21 de diciembre de 2040"),
        ("/?y=2031&m=3", "2031年3月", "/?y=2040&m=12", "2040年12月"),
        ("/2031-03-05", "5 марта 2031 г.", "/2040-12-21", "21 декабря 2040 г."),
        ("/?id=7", '<img src="/qr?u=%2F%3Fid%3D7">', "/?id=90", '<img src="/qr?u=%2F%3Fid%3D90">'),
    ],
)
def test_what_only_repeats_the_url_is_not_content(path, body, other_path, other_body):
    assert content(path, body) == content(other_path, other_body)


@pytest.mark.parametrize(
    "body",
    ['<input type=hidden name=csrfmiddlewaretoken value="{}">', '<meta name="csrf-token" content="{}">'],
)
def test_a_token_against_request_forgery_is_not_content_even_before_any_noise_is_known(body):
    assert content("/?id=7", body.format("kq8vhx2w")) == content("/?id=7", body.format("p3mzr9ta"))


@pytest.mark.parametrize(
    ("value", "linked", "is_step"),
    [("4.5.1", "-5.4.1", False), ("-2.-1", "1.-2", False), ("2.1", "2.2", True), ("1.9", "2.0", True)],
)
def test_sorting_by_the_same_columns_in_another_way_is_no_step_through_a_series(value, linked, is_step):
    page, link = (parts_of(f"{ORIGIN}/users?o={one}") for one in (value, linked))
    assert bool(step_between(page, link)) is is_step


@pytest.mark.parametrize(
    "body",
    [
        "<p>{}0.5 EUR</p>",
        "<p>Bolt M{}</p>",
        "<p>High water 0{}:45</p>",
        "<p>Opened on 1 May 199{}</p>",
        '<img src="/photos/{}.jpg">',
        '<img src="/photo?id={}">',
        '<div data-zoom="/large/{}.png"></div>',
        '<iframe src="https://video.test/{}"></iframe>',
        '<a href="/files/{}.pdf">Report</a>',
        '<script type="application/ld+json">{{"sku": "A{}"}}</script>',
    ],
)
def test_everything_else_is_content(body):
    assert content("/?id=3", body.format(3)) != content("/?id=8", body.format(8))


def test_another_order_of_the_same_sort_columns_is_not_content():
    def sorted_by(*orders):
        filters = [f"?o=3&{name}=1" for name in ("staff", "active", "new")]
        return "".join(f'<a href="{href}">x</a>' for href in [*filters, *(f"?o={one}" for one in orders)])

    assert content("/?o=3", sorted_by("1.-2.4", "4.5")) == content("/?o=3", sorted_by("5.1", "-2.4.1"))


def test_the_time_of_the_fetch_is_not_content():
    assert content("/", "It is 14:10") == content("/", "It is 14:27", fetched_at=NOON + 17 * 60)


@pytest.mark.parametrize(
    "body",
    [
        "<p>{content}</p><p>{noise}</p>",
        "<p>{content}, request {noise}</p>",
        '<img src="/{content}.jpg?signature={noise}">',
        '<script>go({{"a": "{noise}", "b": "{content}", "c": "{noise}"}})</script>',
    ],
)
def test_what_changes_between_two_fetches_is_noise_and_what_stands_beside_it_is_not(body):
    noise = noise_in(body.format(content="tea", noise="x1"), body.format(content="tea", noise="y2"))
    tea, again, milk = (
        content("/", body.format(content=thing, noise=token), noise)
        for thing, token in (("tea", "z3"), ("tea", "w4"), ("milk", "w4"))
    )
    assert tea == again != milk

    milks_own = noise_in(body.format(content="milk", noise="x1"), body.format(content="milk", noise="y2"))
    assert content("/", body.format(content="milk", noise="z3"), milks_own) != tea


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("<li>tea<li>milk<li>rice", "<li>rice<li>tea<li>milk"),
        ("<p>Welcome!</p><p>tea</p>", "<p>tea</p>"),
        ("<p>tea</p><ul><li>green<li>black</ul>", "<p>Please slow down.</p>"),
    ],
    ids=["shuffled", "a notice on the first visit", "another page"],
)
def test_content_that_moves_or_is_withheld_is_not_noise(first, second):
    assert noise_in(first, second) == Noise()


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/a?v={}", "/b?v={}"], {"v"}),
        (["/{}/a", "/{}/b"], {"/0"}),
        (["/read?id={}1", "/read?id={}2"], set()),
    ],
)
def test_a_session_id_is_what_changes_in_links_to_several_pages(paths, names):
    first, second = ([parts_of(ORIGIN + path.format(value)) for path in paths] for value in (71, 72))
    assert Noise().with_session_names_from(first, second).session_names == names


@pytest.mark.parametrize(
    ("path", "day", "unit"),
    [
        ("/2031/03/05/", date(2031, 3, 5), "day"),
        ("/?date=03/25/2031", date(2031, 3, 25), "day"),
        ("/?time=1930435200", date(2031, 3, 5), "day"),
        ("/?view=week&date=2031-03-03", date(2031, 3, 3), "week"),
        ("/cal/2031-W10", date(2031, 3, 3), "week"),
        ("/events/2031/march", date(2031, 3, 1), "month"),
        ("/?cal[year]=2031&cal[month]=3", date(2031, 3, 1), "month"),
        ("/archive/2031", date(2031, 1, 1), "year"),
    ],
)
def test_a_urls_date_is_found_in_its_usual_forms(path, day, unit):
    found = parts_of(ORIGIN + path).date
    assert (found.day, found.unit) == (day, unit)


@pytest.mark.parametrize(
    ("path", "referrer"),
    [
        ("/docs/library/os.html", "/docs/library/index.html"),
        ("/p/2031", "/p/17"),
        ("/about", "/blog/first-post"),
    ],
)
def test_an_ordinary_page_is_not_read(path, referrer):
    assert not may_be_in_trap(ORIGIN + path, ORIGIN + referrer, depth=5)


FRAGMENTS = [
    *"/?&=;-.,:#% §²٣",
    "year",
    "month",
    "day",
    "week",
    "page",
    "9999",
    "2031",
    "12",
    "31",
    "0",
    "9" * 30,
]
odd_text = st.lists(st.sampled_from([*FRAGMENTS, "?year=9999&month=12&day=31", "a.png"]), max_size=14).map(
    "".join
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(odd_text, odd_text, odd_text)
def test_any_url_and_text_can_be_read(path, href, text):
    path = resolve(f"{ORIGIN}/{path}").removeprefix(ORIGIN)
    body = f'<li><a href="{href}" title="{text}">{text}</a> 5.3.<img src="{text}"><script>{text}</script>'
    assert pieces(path, body)
