import random
from contextlib import suppress
from pathlib import Path

import pytest

from crawler.errors import PageError
from crawler.parsing.html import markup_cost, markup_guard
from crawler.parsing.html.markup_guard import parse_html

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


def numbered(template, count):
    return "".join(template.replace("#", str(number)) for number in range(count))


COSTLY = {
    "nested": "<div>" * 100_000,
    "nested and closed": "<DIV>" * 5100 + "</DIV>" * 5100,
    "nested lists": "<ul><li>" * 3000,
    "self-closed outside svg": "<div/>" * 6000,
    "stray end tags": "<span></x>" * 20_000,
    "end tags that are ignored": "<span><div></span></div>" * 10_000,
    "end tags in comments": "<div><!--</div>-->" * 20_000,
    "end tags in attributes": '<div title="></div>">' * 20_000,
    "end tags behind a quote in a name": '<div a"b="></div><x c""></x>' * 20_000,
    "end tags behind an equals sign as a name": '<div ="a ="></div><x b=c"></x>' * 20_000,
    "end tags in a closed element's attribute": '<div><span title="></span></div>">' * 16_000,
    "end tags in bogus comments": "<div><?</div><div><!x</div><div></ </div>" * 6000,
    "end tags with a vertical tab": "<div></div\v>" * 16_000,
    "start tags behind a vertical tab": '<div a=\v"><div>"></div>' * 16_000,
    "end tags in scripts": "<div><script></div></script>" * 10_000,
    "closed at last": "<div>" * 20_000 + "</div>" * 20_000,
    "forms": "<form><div></form>" * 6000,
    "ruby text outside ruby": "<rt>" * 6000,
    "option groups outside select": "<optgroup>" * 6000,
    "deep and long": "<div>" * 4900 + "</x>" * 90_000,
    "formatting reopened in each block": "<p>" + numbered("<b id=#>", 2000) + "<p>x" * 2000,
    "formatting added in each block": numbered("<P><B id=#>x", 2000),
    "formatting cut short by formatting": numbered("<b id=#>", 1000)
    + numbered("<i id=#>", 1000)
    + "</b>x" * 1000,
    "formatting compared with itself": numbered("<font id=#>", 15_000),
    "formatting behind a quote in a script": '<script><b a="</script><p>'
    + numbered("<b id=#>", 1500)
    + "<p>x" * 2000,
    "formatting without end": "<b>" * 30_000,
    "a huge link reopened": f"<p><a href='{'x' * 200_000}'>" + "<p>x" * 2000,
    "attributes": "<p " + numbered("a#='>' ", 30_000) + ">",
    "attributes merged": numbered("<body " + numbered("a#-@ ", 100).replace("@", "#") + ">", 300),
}
ORDINARY = {
    "p": "<p>text" * 8000,
    "li": "<ul>" + "<li><a href=x><span>text" * 8000,
    "dd": "<dl>" + "<dt>a<dd>b" * 6000,
    "td": "<table>" + numbered("<tr><td><font color=#>a<td><div>b", 6000),
    "font": "<font size=2>text<br>" * 8000,
    "font in p": "<p><font size=2><b>text" * 6000,
    "font around p": "<font size=2><p>text</font>" * 6000,
    "span in a": "<a href=x><span>text</a>" * 6000,
    "a": numbered("<a name=#>text", 6000),
    "option": "<select>" + "<optgroup><option selected>a<option>b" * 6000,
    "void": "<br><img src=x><input>" * 6000,
    "lines": "<div>"
    + "line<br>" * 200_000
    + "<!-- The comment keeps the element from being paired. --></div>",
    "svg": "<svg>" + "<path d='M0 0'/>" * 6000,
    "script": "<script>" + "write('<div>');" * 6000 + "</script>",
    "comment": "<!--" + "<div>" * 6000 + "-->",
    "data URL": f"<a href='data:,{'x' * 500_000}'><img></a>" + "<p>text" * 2000,
    "pages joined": "<html lang=en><head></head><body class=a><form>" * 6000,
}


@pytest.mark.parametrize("name", COSTLY)
def test_markup_that_would_stall_the_parser_is_refused_by_name(name):
    with pytest.raises(PageError, match="--max-nesting") as raised:
        parse_html(COSTLY[name], 5000)
    assert raised.value.reason == "markup_too_complex"


@pytest.mark.parametrize("name", ORDINARY)
def test_thousands_of_unclosed_tags_that_cost_the_parser_little_are_parsed(name):
    assert parse_html(ORDINARY[name] + "<hr id=end>", 5000).css_first("#end") is not None


def test_the_limit_on_nesting_can_be_moved():
    with pytest.raises(PageError, match="more than 50 elements deep"):
        parse_html("<div>" * 51 + "</div>" * 51, 50)
    assert len(parse_html("<div>" * 50 + "</div>" * 50, 50).css("div")) == 50
    assert len(parse_html("<div>" * 6000, 7000).css("div")) == 6000


@pytest.mark.parametrize("rows", [100, 2000, 10_000])
def test_an_ordinary_page_passes_the_quick_check_and_is_not_simulated(monkeypatch, rows):
    monkeypatch.setattr(markup_cost, "check", lambda *_: pytest.fail("the parser was simulated"))
    row = '<li><a href="/x"><img src="y"></a> <b>bold</b> <code><span>text</span></code></li>'
    assert len(parse_html(f"<ul>{row * rows}</ul>", 5000).css("li")) == rows


def test_a_long_page_that_is_not_simulated_is_no_deeper_than_the_limit(monkeypatch):
    monkeypatch.setattr(markup_guard, "_MAX_TAGS_FOR_COUNTING", 0)
    monkeypatch.setattr(markup_cost, "check", lambda *_: markup_cost._refuse("it was simulated"))
    names = ["div", "p", "span", "b", "a", "li", "form", "select", "svg", "script", "textarea", "template"]
    chance, depths = random.Random(1), []

    def element(levels):
        name = chance.choice(names)
        inside = "".join(element(levels - 1) for _ in range(chance.randrange(3) if levels else 0))
        damage = chance.choice(["<!--", "-->", f"<{name}>", f"</{name}>", "<i a='", "'>", *[""] * 20])
        attributes = "".join(chance.choices([*" =\"'/a\v", ' a="b"'], k=chance.choice([0, 0, 0, 6])))
        return f"<{name}{attributes}>{damage}{inside}</{name}>"

    for _ in range(2000):
        with suppress(PageError):
            depths.append(depth_of(parse_html(element(3) * 40, 20).body))
    assert len(depths) > 300
    assert max(depths) <= 20


def depth_of(node):
    return max((1 + depth_of(child) for child in node.iter()), default=0)


@pytest.mark.parametrize("before", ["", """<script>write('<b title="')</script>""", "<A " + "x" * 200 + ">"])
def test_a_frame_is_noticed_whatever_comes_before_it(before):
    assert parse_html(f"{before}<IFrame src=a></iframe>", 5000).may_have(b"iframe")
    assert not parse_html(before, 5000).may_have(b"iframe")


@pytest.mark.skipif(not PYTHON_DOCS.is_dir(), reason="python3.11-doc is not installed")
@pytest.mark.parametrize("page", ["contents.html", "library/stdtypes.html", "howto/logging-cookbook.html"])
def test_large_real_pages_pass_even_a_low_limit(page):
    assert "Python" in parse_html((PYTHON_DOCS / page).read_text(), 40).css_first("title").text()
