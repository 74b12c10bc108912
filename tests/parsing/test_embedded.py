"""Links in <link>, <object>, <embed>, srcdoc and shadow roots."""

from html import escape
from unittest.mock import Mock

import pytest

from crawler import Link, Request
from crawler.errors import PageError
from crawler.model.referrer_policy import NO_REFERRER
from crawler.parsing.links import embedded
from crawler.spiders.loading import site_spider
from crawler.testing import page

URL = "http://a.test/"


def srcdoc(markup):
    return f'<iframe src="/unused" srcdoc="{escape(markup)}"></iframe>'


def shadow(markup, host="x-menu", mode="open"):
    return f'<{host}><template shadowrootmode="{mode}">{markup}</template></{host}>'


def followed(html):
    return [url.removeprefix(URL) for url in site_spider().parse(Request(URL), page(html, URL)).urls]


def listed(html, css=None):
    return [link.url.removeprefix(URL) for link in page(html, URL).links(css)]


@pytest.mark.parametrize(
    ("attributes", "is_followed"),
    [
        ("rel=NEXT href=x", True),
        ("rel='prefetch next' href=x", True),
        ("rel=alternate hreflang=pt type='text/html; charset=utf-8' href=x", True),
        ("rel='alternate stylesheet' href=x", False),
        ("rel='alternate icon' href=x", False),
        ("rel=alternate type=application/rss+xml href=x", False),
        ("rel=alternate href=x.atom", False),
        *[(f"rel={kind} href=x", False) for kind in ("preload", "prefetch", "canonical", "manifest")],
        ("rel=next href", False),
    ],
)
@pytest.mark.parametrize("place", ["<head>", "<link rel=icon><p>"])
def test_a_link_element_is_followed_if_it_leads_to_a_page(place, attributes, is_followed):
    assert followed(f"{place}<LINK {attributes}>") == (["x"] if is_followed else [])


@pytest.mark.parametrize(
    ("html", "wanted"),
    [
        ("<base href=/b/><OBJECT data=x><embed src=y.php?a.png></object>", ["b/x", "b/y.php?a.png"]),
        ("<object data=x.SWF?a></object><embed src=y type=video/mp4><object data></object>", []),
        ("<object data=x type=image/svg+xml></object><embed src=y.png type=text/html>", ["y.png"]),
        ("<base href=/b/>" + srcdoc("<a href='x?a&amp;b'>" + srcdoc("<embed src=y>")), ["b/x?a&b", "b/y"]),
        (srcdoc("<base href=/in/><a href=x>") + "<a href=y>", ["y", "in/x"]),
        (shadow("<a href=x></a>" + shadow("<a href=y></a>", "div", "CLOSED")), ["x", "y"]),
        (shadow(srcdoc(shadow("<iframe src=x></iframe>"))), ["x"]),
        (shadow("<base href=/no/><meta http-equiv=refresh content='0;no'><a href=x></a>"), ["x"]),
        (shadow("<template><a href=no></a></template>"), []),
        (f"<template>{shadow('<a href=no></a>')}{srcdoc('<a href=no>')}</template>", []),
        (shadow("<a href=no></a>", mode="ajar") + shadow("<a href=no></a>", host="ul"), []),
        (shadow("<a href=x></a></template><template shadowrootmode=open><a href=no></a>"), ["x"]),
        (f"<svg>{shadow('')}</svg>", []),
        ("<div><template shadowrootmode=open>" * 1200 + "<a href=x>", ["x"]),
    ],
    ids=range(14),
)
def test_embedded_pages_and_markup_lead_where_a_browser_could_go(html, wanted):
    assert followed(html) == listed(html) == wanted


def test_page_links_keeps_its_order_and_adds_only_new_urls_at_the_end():
    html = f"<link rel=next href=n>{shadow('<a href=b></a><a href=s>In</a>')}<a href=a></a><a href=b></a>"
    assert listed(html) == ["a", "b", "s"]
    assert listed(html, "a") == ["a", "b"]
    assert listed(html, "link") == ["n"]
    assert page(html, URL).links("x-menu")[1] == Link(f"{URL}s", "In")
    assert listed("<object data=x></object><embed src=y.swf>", "object, embed") == ["y.swf", "x"]


def test_a_srcdoc_is_under_the_markup_guard_and_cannot_nest_without_end():
    nested = "<a href=x>"
    for _ in range(11):
        nested = srcdoc(nested)
    for html in (nested, srcdoc("<div>" * 9000)):
        with pytest.raises(PageError, match=r"^markup_too_complex"):
            followed(html)


def test_the_next_page_is_followed_whatever_its_name():
    assert followed("<link rel=next href=node.js><link rel=prev type=text/xml href=1.xml>") == [
        "node.js",
        "1.xml",
    ]


@pytest.mark.parametrize("embed", [srcdoc, shadow])
def test_an_embedded_link_keeps_its_referrer_policy(embed):
    html = embed("<a href=x rel=noreferrer></a><a href=y></a>")
    assert site_spider().parse(Request(URL), page(html, URL)).link_policies == {f"{URL}x": NO_REFERRER}


def test_a_srcdoc_inside_several_matches_is_parsed_once(monkeypatch):
    parse_html = Mock(wraps=embedded.parse_html)
    monkeypatch.setattr(embedded, "parse_html", parse_html)
    assert listed("<div>" * 50 + srcdoc("<a href=x>"), "div") == ["x"]
    assert parse_html.call_count == 1
