"""Feeds and other XML, through each way of reading them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler import Request, testing
from crawler.errors import PageError
from crawler.spiders.loading import site_spider
from crawler.testing import Reply

URL = "https://example.com/feed"
LAST = "<item><title>Nuts &amp; bolts</title><link>/p?id=2&amp;lang=en</link></item>"
READERS = {
    "xpath": lambda page, name: page.xpath(f"//item/{name}"),
    "css": lambda page, name: page.texts(f"item > {name}"),
    "soup": lambda page, name: [" ".join(one.text.split()) for one in page.soup.select(f"item > {name}")],
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


def reply(text):
    return Reply(text, headers={"Content-Type": "application/rss+xml"})


def feed(title, before="", after=""):
    return f"{before}<rss><channel><item><title>{title}</title></item>{LAST}</channel></rss>{after}"


def page(text):
    return testing.page(reply(text), URL)


@every_reader
@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Q&A & more &", "Q&A & more &"),
        ("?a=1&copy=2&reg", "?a=1&copy=2&reg"),
        ("Caf&eacute;&nbsp;&LT;&NotEqualTilde; &amp;eacute;", "Café <≂̸ &eacute;"),
        ("AT&T; &#; &#xZ;", "AT&T; &#; &#xZ;"),
        ("<![CDATA[<b>&amp; &eacute; & <br>]]>", "<b>&amp; &eacute; & <br>"),
        ("a<!-- & -- <![CDATA[ --->b<?x & ?>c", "abc"),
        ("1 < 2 <3 ]]>", "1 < 2 <3 ]]>"),
        ("a\x0bb&#11;c&#0;d", "a b c d"),
        ("&#55357;&#56832;&#x1F600;&#60;", "😀😀<"),
        ('a <br>b <img src="?a&b">c', "a b c"),
        ("<undeclared:b>a</undeclared:b>", "a"),
    ],
)
def test_a_mistake_with_one_meaning_gives_the_right_text_there_and_after(read, written, text):
    found = page(feed(written))
    assert read(found, "title") == [text, "Nuts & bolts"]
    assert read(found, "link") == ["/p?id=2&lang=en"]


@every_reader
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('\n \ufeff<?xml version="1.0" encoding="gbk"?>', ""),
        ('<br />\n<b>Warning</b>: oops<br /><?xml version="1.0"?>', ""),
        ('<!DOCTYPE rss PUBLIC "-//Netscape Communications//DTD RSS 0.91//EN" "rss-0.91.dtd">', ""),
        ('<!DOCTYPE rss [<!ENTITY % latin SYSTEM "latin.ent"> %latin;]>', ""),
        ("", "<!-- cached --><script>a && b</script>0\0"),
    ],
)
def test_what_surrounds_a_feed_costs_nothing(read, before, after):
    assert read(page(feed("&eacute;", before, after)), "title") == ["é", "Nuts & bolts"]


@every_reader
@pytest.mark.parametrize(
    "text",
    [
        feed("a")[:-30],
        feed("<b>a"),
        feed("a</b>"),
        feed("<![CDATA[a"),
        feed("<!-- a"),
        feed("<b c=d>a</b>"),
        feed('<b c="1" c="2"/>'),
        feed("a") * 2,
        feed("<x:y/>" * 200) * 2,
        feed("<x:y/>" * 200 + "<b>"),
        LAST * 2,
        "Service unavailable",
    ],
    ids=range(12),
)
def test_other_damage_fails_the_page_by_name(read, text):
    with pytest.raises(PageError, match=r"^bad_xml"):
        read(page(text), "title")


def test_the_failure_names_the_line():
    with pytest.raises(PageError, match=r"line 4: .*mismatch"):
        page(feed("\n<b>", '\n<?xml version="1.0"?>\n')).xpath("//title")


@every_reader
def test_a_documents_own_entities_are_expanded_and_external_ones_are_not_read(read, tmp_path):
    (tmp_path / "private").write_text("private")
    doctype = f'<!DOCTYPE rss [<!ENTITY copy "ours]>"><!ENTITY e SYSTEM "{tmp_path}/private">]>'
    assert read(page(feed("&copy;&e;", doctype)), "title")[0] == "ours]>"
    with pytest.raises(PageError, match=r"^bad_xml"):
        read(page(feed("&f;", doctype[:-2] + '<!ENTITY f "&e;">]>')), "title")


@every_reader
def test_entities_that_multiply_and_deep_nesting_are_refused(read):
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    for text in (feed("&a9;", f'<!DOCTYPE rss [<!ENTITY a0 "ha">{entities}]>'), feed("<b>" * 9000)):
        with pytest.raises(PageError, match=r"^markup_too_complex"):
            read(page(text), "title")
    assert read(page(feed("<b>" * 300 + "deep" + "</b>" * 300)), "title") == ["deep", "Nuts & bolts"]


def test_selectors_take_names_as_they_are_written():
    found = page("""<feed xmlns="urn:a" xmlns:dc="urn:b" xml:lang="pt"><link href="?a&b" dc:Kind="k"/>
        <dc:creator>Ana</dc:creator><pubDate>today</pubDate></feed>""")
    assert found.texts("dc\\:creator, pubDate") == ["Ana", "today"]
    assert (found.attr("feed", "xml:lang"), found.attr("link", "dc:Kind")) == ("pt", "k")
    assert [link.url for link in found.links("link")] == [f"{URL}?a&b"]


def test_an_empty_response_has_no_entries():
    assert page("").xpath("//item") == page("").select("item") == []


def test_a_spec_reads_a_feeds_rows_or_fails_the_page(tmp_path):
    spec = tmp_path / "feed.toml"
    spec.write_text('[pages.feed]\nrows = "item"\nfields = { title = "title", link = "link" }')
    assert testing.run(spec, {URL: reply(feed("Q&A&hellip;"))}).items == [
        {"title": "Q&A…", "link": None},
        {"title": "Nuts & bolts", "link": "/p?id=2&lang=en"},
    ]
    assert testing.run(spec, {URL: reply(feed("<b>"))}).failed[URL].reason == "bad_xml"


def test_a_seed_feed_that_is_cut_short_fails_and_its_complete_entries_are_followed():
    cut = testing._response(URL, reply(f"<rss>{LAST}<item><link>/p?i"))
    first, second = testing.walk(site_spider(), [testing.Request(URL)], lambda one: {URL: cut}.get(one.url))
    assert first.error.reason == "bad_xml"
    assert second.request.url == "https://example.com/p?id=2&lang=en"


PIECES = """< > & ; # x 1 a: <a> </a> <a/> <br> <![CDATA[ ]]> <!-- --> <? ?> <!DOCTYPE [ ] ' = \0 é
<script> </script>"""


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES.split(), " "])).map("".join), st.sampled_from(["", "<r>", "<html>"]))
def test_any_xml_is_read_or_fails_by_name(text, root):
    for read in READERS.values():
        try:
            assert read(page(root + text + root.replace("<", "</")), "title") == []
        except PageError as error:
            assert error.reason == "bad_xml"


def test_a_sitemap_that_is_cut_short_may_still_list_another():
    pages = {
        URL: reply("<urlset><url><loc>/part.xml</loc></url><url>"),
        "https://example.com/part.xml": reply("<urlset><url><loc>/page</loc></url></urlset>"),
        "https://example.com/page": "<title>page</title>",
    }
    visits = testing.walk(
        site_spider(), [Request(URL)], lambda request: testing._response(request.url, pages[request.url])
    )
    assert [visit.request.url for visit in visits] == list(pages)


@every_reader
@pytest.mark.parametrize("before", ["", "\r\n\n", "<b>Warning</b>: no cache<br />"])
def test_the_declared_encoding_holds_wherever_the_declaration_is(read, before):
    body = feed("Чай", f'{before}<?xml version="1.0" encoding="koi8-r"?>').encode("koi8-r")
    assert read(page(body), "title")[0] == "Чай"


def test_a_header_or_a_byte_order_mark_overrules_a_late_declaration():
    text = feed("Чай", '\n<?xml version="1.0" encoding="koi8-r"?>')
    assert page(text).xpath("//title")[0] == page(text.encode("utf-8-sig")).xpath("//title")[0] == "Чай"


def test_too_many_namespaces_fail_the_page():
    declarations = " ".join(f'xmlns:p{n}="urn:{n}"' for n in range(1001))
    with pytest.raises(PageError, match=r"^markup_too_complex.*namespaces"):
        page(f'<rss {declarations}><item p0:id="1"/></rss>').select("item")
