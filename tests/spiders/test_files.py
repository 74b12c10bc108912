"""`page.file` in a spider's items, through `crawler.testing`."""

from dataclasses import asdict, dataclass
from hashlib import sha256
from types import ModuleType

import pytest
from pydantic import BaseModel

from crawler import PageError, Request, testing
from crawler.testing import Reply

URL = "https://shop.test/"


def image(content):
    return Reply(content.encode(), headers={"Content-Type": "image/png"})


def name_of(content):
    return sha256(content.encode()).hexdigest() + ".png"


def moved(url, status=302):
    return Reply(status=status, headers={"Location": url})


def crawl(parse, pages=(), options=(), **functions):
    module = ModuleType("shop")
    vars(module).update(functions, parse=parse, __file__=__file__)
    return testing.run(module, {URL: "", URL + "a.png": image("a"), **dict(pages)}, **dict(options))


@dataclass
class Plain:
    images: list[str]


class Model(BaseModel):
    images: list[str]


@pytest.mark.parametrize(
    "make", [dict, Plain, Model, lambda images: asdict(Plain(images)), lambda **f: Model(**f).model_dump()]
)
def test_every_kind_of_item_gets_the_names_of_its_files(make):
    result = crawl(lambda page: make(images=[page.file("a.png"), page.file("/a.png#top")]))

    assert result.items == [{"images": [name_of("a")] * 2}]
    assert result.files == {name_of("a"): b"a"}
    assert len(result.requests) == 2


def test_the_text_around_a_file_stays_as_it_is():
    def parse(page):
        return {"é😀": 'a "\ud83d\0', "deep": [{"f": page.file('a.png?q="\\<é')}], "url": URL + "a.png"}

    (item,) = crawl(parse, {URL + 'a.png?q="\\<é': image("b")}).items

    assert item == {"é😀": 'a "\ufffd\0', "deep": [{"f": name_of("b")}], "url": URL + "a.png"}


def test_a_file_that_fails_is_null_and_is_not_for_on_error_or_parse_status():
    result = crawl(
        lambda page: {"images": [page.file(name) for name in ("gone.png", "a.png", "unknown.png")]},
        {URL + "gone.png": Reply("Not here", 404)},
        {"parse_status": [404]},
        on_error=lambda request, error: {"failed": request.url},
    )

    assert result.items == [{"images": [None, name_of("a"), None]}]
    assert (list(result.failed), result.missing) == ([URL + "gone.png"], [URL + "unknown.png"])


@pytest.mark.parametrize("link", [None, "", " ", "data:image/gif;base64,R0lGOD", "javascript:void(0)"])
def test_what_cannot_be_downloaded_is_none(link):
    assert testing.page("").file(link) is None


@pytest.mark.parametrize("status", [301, 302])
def test_files_that_redirect_to_one_place_all_get_its_name(status):
    names = ["1.png", "a.png", "2.png"]
    pages = {URL + "1.png": moved("2.png", status), URL + "2.png": moved("a.png", status)}

    result = crawl(lambda page: {"images": list(map(page.file, names))}, pages)

    assert result.items == [{"images": [name_of("a")] * 3}]


def test_a_file_that_a_gate_led_to_another_file_gets_its_own():
    answers = iter([moved("gate"), image("b")])
    pages = {URL + "b.png": lambda request: next(answers), URL + "gate": moved("a.png")}

    result = crawl(lambda page: {"a": page.file("a.png"), "b": page.file("b.png")}, pages)

    assert result.items == [{"a": name_of("a"), "b": name_of("b")}]


def test_a_url_may_be_both_a_file_and_a_page():
    def size(page):
        return {"size": len(page.body)}

    result = crawl(lambda page: [page.follow("a.png", size), {"file": page.file("a.png")}], size=size)

    assert result.items == [{"file": name_of("a")}, {"size": 1}]


def test_each_pinned_session_gets_its_own_copy():
    start = [Request(URL).replace(session=name) for name in ("ann", "bob")]
    pages = {URL + "bill.png": lambda request: image(request.session)}

    result = crawl(lambda page: {"bill": page.file("bill.png")}, pages, start=start)

    assert result.items == [{"bill": name_of("ann")}, {"bill": name_of("bob")}]


def test_only_a_file_on_a_seeds_origin_gets_the_secrets():
    def echo(request):
        return image(" ".join(sorted(request.headers.keys() & {"X-Key", "X-Signature"})))

    result = crawl(
        lambda page: {"own": page.file("1.png"), "other": page.file("https://cdn.test/1.png")},
        {URL + "1.png": echo, "https://cdn.test/1.png": echo},
        {"header": ["X-Key: secret"]},
        on_request=lambda request: request.replace(headers={"X-Signature": "secret"}),
    )

    assert result.items == [{"own": name_of("X-Key X-Signature"), "other": name_of("")}]


def test_files_count_against_max_links():
    result = crawl(lambda page: {"f": [page.file(f"{n}.png") for n in range(3)]}, options={"max_links": 2})

    assert result.failed[URL].reason == "too_many_links"


def detail(page, picture):
    return {"picture": picture}


@pytest.mark.parametrize(
    ("parse", "message"),
    [
        (lambda page: {"f": ",".join([page.file("a.png")] * 2)}, "must be a whole value"),
        (lambda page: {"f": 'a:"' + page.file("a.png")}, "must be a whole value"),
        (lambda page: {"a": 1, page.file("a.png"): 1}, "must be a whole value"),
        (lambda page: {"f": page.file(page.links("img"))}, "takes one link or URL"),
        (lambda page: page.follow("1", detail, [page.file("a.png")]), "cannot be an argument of detail"),
    ],
)
def test_a_misplaced_file_is_an_error_that_says_what_to_do(parse, message):
    with pytest.raises(PageError, match=message):
        crawl(parse, detail=detail)
