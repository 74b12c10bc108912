from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler import CrawleryError, Link
from crawler.errors import PageError
from crawler.testing import Reply, page


def typed(body, content_type, url="https://example.com/"):
    return page(Reply(body, headers={"Content-Type": content_type}), url)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("  a \n\t b&nbsp;c ", "a b c"),
        ("un<b>bro</b>ken", "unbroken"),
        ("a<br>b<p>c</p>d<ul><li>e<li>f</ul>", "a b c d e f"),
        ("<table><tr><td>1<td>2</table>", "1 2"),
        ("a<script>x</script><style>y</style><!-- z --><template>t</template>", "a"),
        ("<span>" * 2000 + "deep", "deep"),
        ("", ""),
    ],
    ids=range(7),
)
def test_text_is_what_a_reader_sees(html, text):
    assert page(f"<div>{html}</div>").text("div") == text


def test_a_script_or_the_title_has_text_when_asked_for_itself():
    found = page("<title>T</title><script>var a</script><p>x")
    assert (found.text("script"), found.text("title"), found.text()) == ("var a", "T", "x")


def test_no_match_gives_none_or_an_empty_list():
    found = page("<p>x")
    assert (found.text("b"), found.attr("b", "id"), found.attr("p", "id")) == (None, None, None)
    assert found.texts("b") == found.select("b") == found.links("b") == found.xpath("//b") == []


def test_attributes_are_found_on_the_root_without_a_value_and_in_any_case():
    found = page('<html lang="fr"><input disabled data-ID="7">')
    assert (found.attr("html", "lang"), found.attr("input", "disabled")) == ("fr", "")
    assert found.select("input")[0].attr("data-ID") == "7"


def test_an_element_searches_inside_itself_and_gives_each_match_once():
    outer = page('<div class="a">out<div class="a">in</div></div><div>after</div>').select("div")[0]
    assert outer.texts("div, .a") == ["in"]
    assert (outer.text("div"), outer.text()) == ("in", "out in")
    assert outer.select("div")[0].html == '<div class="a">in</div>'


@pytest.mark.parametrize(
    ("css", "hint"),
    [("h1::text", "leave out"), ("//h1", "XPath"), ("a:contains(x)", "lexbor"), ("a[", "CSS")],
)
def test_a_bad_selector_is_named_with_a_way_out(css, hint):
    with pytest.raises(CrawleryError, match=hint):
        page("").text(css)


LINKS = """<base href="/docs/"><link rel="next" href="p2">
<nav><a href="a#x"> First\n one </a><a href="mailto:a@example.com">m</a><a name="top"></a></nav>
<a class="pic" href="b"><img src="b.png" alt="Bee"></a>"""


def test_links_are_absolute_http_urls_with_their_text():
    assert page(LINKS).links() == [
        Link("https://example.com/docs/a", "First one"),
        Link("https://example.com/docs/b", "Bee"),
    ]


@pytest.mark.parametrize(
    ("css", "end"), [("nav", "a"), ("nav, nav a", "a"), ("img", "b.png"), ("link", "p2")]
)
def test_a_link_selector_may_find_a_container_an_image_or_a_link_tag(css, end):
    assert [link.url for link in page(LINKS).links(css)] == [f"https://example.com/docs/{end}"]


def test_follow_resolves_against_the_base_and_in_the_pages_encoding():
    found = typed('<base href="/docs/">'.encode("gbk"), "text/html; charset=gbk")
    assert found.follow("s?q=中").url == "https://example.com/docs/s?q=%D6%D0"


def test_a_page_cannot_supply_credentials():
    request = page("").follow("https://a:b@example.com/x")
    assert (request.url, request.credentials) == ("https://example.com/x", None)


@pytest.mark.parametrize("link", [None, "javascript:void(0)", [Link("https://example.com/", "")]])
def test_following_what_is_not_a_link_is_refused(link):
    with pytest.raises(CrawleryError, match="cannot follow"):
        page("").follow(link)


def test_the_soup_is_built_once_from_the_decoded_text():
    found = typed("<p>Привет".encode("cp1251"), "text/html; charset=windows-1251")
    assert found.soup.p.string == "Привет"
    assert found.soup is found.soup


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_json_is_read_in_any_declared_encoding(encoding):
    charset = encoding.removesuffix("-sig")
    assert typed('["杭州"]'.encode(encoding), f"application/json; charset={charset}").json() == ["杭州"]


def test_json_on_an_html_page_says_what_came_instead():
    with pytest.raises(ValueError, match=r"\(text/html\) is not JSON"):
        page("<h1>Blocked</h1>").json()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("//table/tbody/tr/td[1]", ["Size", "Colour"]),
        ('//td[.="Size"]/following-sibling::td', ["XL only"]),
        ("//td/text()", ["Size", "only", "Colour", "red"]),
        ("//tr/@id", ["a", ""]),
        ("count(//tr)", ["2"]),
        ("boolean(//ul)", ["false"]),
        ('//td[re:test(., "^r")]', ["red"]),
    ],
)
def test_xpath_sees_the_tree_that_a_browser_builds(expression, expected):
    html = '<table><tr id=a @click="x"><td>Size<td> <o:p>XL</o:p>\x01only<tr id><td>Colour<td>red</table>'
    assert [text.replace("\x01", " ") for text in page(html).xpath(expression)] == expected


def test_xpath_on_an_element_starts_there():
    terms = page("<dl><dt>a<dd>1<dt>b<dd>2</dl>").select("dt")
    assert [term.xpath("following-sibling::dd[1]") for term in terms] == [["1"], ["2"]]


def test_xpath_reads_xml_as_xml_without_namespaces_or_entities(tmp_path):
    (tmp_path / "private").write_text("private")
    feed = f"""<?xml version="1.0" encoding="gbk"?><!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path}/private">]>
    <r xmlns="urn:x"><link>杭州</link><pubDate>x&e;</pubDate></r>"""
    assert typed(feed.encode("gbk"), "application/rss+xml").xpath("//link | //pubDate") == ["杭州", "x"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["<a ", "<x:", "<", ">", "=", '"', "{", "}", "\0", "\x0b", "\uffff", "é", "b"]))
)
def test_any_markup_is_read_as_html_and_read_or_refused_by_name_as_xml(parts):
    html = "".join(parts)
    found = page(html)
    assert len(found.xpath("//*")) == len(found.select("*"))
    assert found.metadata.json_ld == []
    try:
        typed(html, "text/xml").xpath("//*")
    except PageError as error:
        assert error.reason == "bad_xml"


def test_metadata_gathers_what_the_page_says_about_itself():
    metadata = page("""<html lang="de"><svg><title>icon</title></svg><title> A\n page </title>
        <meta name="Description" content="About"><link rel="Canonical" href="/real">
        <meta property="og:image" content="1.png"><meta property="og:image" content="2.png">
        <script type="application/ld+json">{"broken": </script>
        <script type="application/ld+json">//<![CDATA[\n[{"a": "x\ny"}, 3]\n//]]></script>
        <script type="application/ld+json">{"@graph": [{"b": 1}, {"c": 2}]};</script>""").metadata
    assert (metadata.title, metadata.description, metadata.language) == ("A page", "About", "de")
    assert (metadata.canonical, metadata.opengraph) == ("https://example.com/real", {"image": "1.png"})
    assert metadata.json_ld == [{"a": "x\ny"}, {"b": 1}, {"c": 2}]


def test_markdown_of_a_tiny_or_empty_page_is_its_text():
    pytest.importorskip("html_to_markdown")
    assert (page("<span>Hi</span>").markdown(), page("").markdown()) == ("Hi", "")


@pytest.mark.parametrize(
    ("content_type", "path", "extension"),
    [
        ("image/jpeg", "a.php", ".jpg"),
        ("application/octet-stream", "report.XLSX?v=1", ".xlsx"),
        ("application/x-sh", "run.sh", ".bin"),
    ],
)
def test_a_saved_file_is_named_by_its_hash_with_a_safe_extension(content_type, path, extension):
    name = typed(b"\0\1", content_type, f"https://example.com/{path}").save()
    assert name == sha256(b"\0\1").hexdigest() + extension


@pytest.mark.parametrize(
    "html",
    [
        '<meta name=viewport content=x><META content="D" NAME=Description>',
        "<meta name=description><meta name=description content=D><meta name=description content=later>",
        "<meta charset=utf-8><p>text<meta name=description content=D>",
        "<!-- <meta name=description content=hidden> --><meta name=description content=D>",
        '<meta title="a < b > c" name="descr&#105;ption" content=D>',
    ],
)
def test_the_first_description_is_found_wherever_it_stands(html):
    assert typed(html.encode(), "text/html").metadata.description == "D"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<p>é漢".encode(), "é漢"),
        ("\ufeff<p>é".encode(), "é"),
        ("\ufeff\ufeff<p>é".encode(), "\ufeff é"),
        (b"<p>a\xe6\xbc<b>\xffb", "a\ufffd\ufffdb"),
    ],
)
def test_selectors_see_utf_8_as_it_is_decoded(body, text):
    assert typed(body, "text/html; charset=utf-8").text("body") == text
