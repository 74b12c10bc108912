import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import PageError
from crawler.parsing import sitemaps
from crawler.parsing.sitemaps import Sitemap, may_be_sitemap, read_sitemap

URL = "http://a.test/maps/sitemap.xml"
A, B = "http://a.test/a", "http://a.test/b?x=1&copy=2"
ENTRIES = f"<url><loc>{A}</loc><priority>1</priority></url><url><loc>{B.replace('&', '&amp;')}</loc></url>"
XML = f'<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{ENTRIES}</urlset>'
CUT_SHORT = "the sitemap is cut short"
FORMS = {
    "plain": XML.encode(),
    "gzipped twice": gzip.compress(gzip.compress(XML.encode())),
    "gzipped in parts, with junk after": gzip.compress(XML[:99].encode())
    + gzip.compress(XML[99:].encode())
    + b"x",
    "UTF-16": XML.encode("utf-16"),
    "stray white space": (
        "\ufeff\n" + XML.replace("<loc>", "<loc>\n ").replace("</loc>", " \n</loc>")
    ).encode(),
    "a PHP warning first": b"<br />\n<b>Warning</b>: oops<br />" + XML.encode(),
    "prefixed": f"<urlset>{ENTRIES}</urlset>".replace("<", "<s:").replace("<s:/", "</s:").encode(),
    "prefixed below the root": (
        '<urlset xmlns="urn:s" xmlns:s="urn:s" xmlns:i="urn:i"><i:loc>/no</i:loc>'
        + ENTRIES.replace("<", "<s:").replace("<s:/", "</s:")
        + "</urlset>"
    ).encode(),
    "a tag in an entity": f"<!DOCTYPE urlset [<!ENTITY a '<x>'>]><urlset>{ENTRIES}</urlset>".encode(),
    "upper case": XML.replace("loc>", "LOC>").replace("urlset", "URLSET").encode(),
    "a bare ampersand": XML.replace("&amp;", "&").encode(),
    "CDATA": XML.replace("&amp;", "&")
    .replace("<loc>", "<loc><![CDATA[")
    .replace("</loc>", "]]></loc>")
    .encode(),
    "commented out": XML.replace("<url>", "<!-- <url><loc>/no</loc></url> --><url>").encode(),
    "images": XML.replace("<url>", "<url><image:loc>/no</image:loc><image><loc>/no</loc></image>").encode(),
    "relative": XML.replace(A, "../a").replace("http://a.test/b", "a.test/b").encode(),
    "empty and repeated": f"<urlset><url><loc/></url><url><loc> </loc></url>{ENTRIES * 2}</urlset>".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_sitemap_is_read_in_the_forms_that_sites_serve(form):
    assert read_sitemap(FORMS[form], URL) == Sitemap("urlset", [A, B], [])


def test_an_atom_entry_may_have_its_own_base_and_a_bracket_in_an_attribute():
    body = b"""<feed xml:base="/news/"><entry xml:base="2024/"><link title="A > B's" href="a"/></entry>
        <entry><link href="b"/></entry></feed>"""
    assert read_sitemap(body, URL).pages == ["http://a.test/news/2024/a", "http://a.test/news/b"]


def test_the_declared_encoding_is_used_and_urls_are_sent_in_utf8():
    body = "<?xml version='1.0' encoding='GB2312'?><urlset><url><loc>/中?q=中</loc></url></urlset>".encode(
        "gbk"
    )
    assert read_sitemap(body, URL).pages == ["http://a.test/%E4%B8%AD?q=%E4%B8%AD"]


def test_an_index_lists_sitemaps():
    body = f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>"
    assert read_sitemap(body.encode(), URL) == Sitemap("index", [], [A])


@pytest.mark.parametrize(
    "body",
    [
        f"<rss><channel><link>/no</link><item><guid>{B}x</guid><link>{A}</link><atom:link href='/no'/></item>"
        f"<item><guid>{B}</guid></item><item><guid isPermaLink='false'>{A}x</guid></item></channel></rss>",
        f"<feed xml:base='/'><link href='/no'/><entry><source><link href='/no'/></source>"
        "<link href='a'/></entry>"
        f"<entry><link rel='enclosure' href='/no'/><link href='{B}' rel='alternate'/></entry></feed>",
        f"<rdf:RDF><image><url>/no</url></image><item><link>{A}</link></item><item><link>{B}</link></item>"
        "</rdf:RDF>",
    ],
    ids=["RSS 2", "Atom", "RSS 1"],
)
def test_a_feed_gives_the_page_of_each_entry(body):
    assert read_sitemap(body.encode(), URL) == Sitemap("feed", [A, B], [])


def test_plain_text_lists_a_url_a_line():
    body = f"\ufeff# pages\r\n{A} \r\n\r\nnot one\r{B}".encode()
    assert read_sitemap(gzip.compress(body), URL) == Sitemap("text", [A, B], [])


@pytest.mark.parametrize(
    "body",
    ["", f"<html>\n{A}\n<feed>", f"<svg><loc>{A}</loc></svg>", f"Read me\nSee\n{A}\nThanks", "Not found"],
)
def test_other_documents_are_not_sitemaps(body):
    assert read_sitemap(body.encode(), URL) is None


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "private").write_text("private")
    doctype = f'<!DOCTYPE urlset [<!ENTITY a "<x>"><!ENTITY b SYSTEM "file://{tmp_path}/private">]>'
    body = f"{doctype}<urlset><url><loc>/&a;</loc></url><url><loc>/&b;</loc></url>{ENTRIES}</urlset>"
    sitemap = read_sitemap(body.encode(), URL)
    assert sitemap.pages == [A, B]
    assert "entities" in sitemap.damage


@pytest.mark.parametrize(
    "end", ["<url><loc>http://a.test/par", "<!-- <url><loc>/c</loc></url></urlset>", "<![CDATA[</urlset>"]
)
def test_a_sitemap_without_its_end_gives_its_complete_entries_and_says_so(end):
    assert read_sitemap(f"<urlset>{ENTRIES}{end}".encode(), URL) == Sitemap("urlset", [A, B], [], CUT_SHORT)


def test_an_html_entity_in_a_url_is_its_character():
    body = b"<rss><item><link>/caf&eacute;?a&copying;&copy=1&amp;eacute;</link></item></rss>"
    assert read_sitemap(body, URL).pages == ["http://a.test/caf%C3%A9?a&copying;&copy=1&eacute;"]


def test_a_sitemap_at_the_protocols_limits_is_read_whole():
    entries = "".join(f"<url><loc>{A}{number}</loc></url>".ljust(1048) for number in range(50_000))
    assert len(read_sitemap(f"<urlset>{entries}</urlset>".encode(), URL).pages) == 50_000


def test_an_archive_that_is_cut_short_gives_its_complete_entries():
    archive = gzip.compress(XML.encode(), compresslevel=0)
    assert read_sitemap(archive[: archive.index(b"copy")], URL) == Sitemap("urlset", [A], [], CUT_SHORT)


def test_a_list_of_urls_that_is_cut_short_says_so_and_gives_no_half_url():
    archive = gzip.compress(f"{A}\n{B}\n".encode(), compresslevel=0)
    assert read_sitemap(archive[: archive.index(b"copy")], URL) == Sitemap("text", [A], [], CUT_SHORT)
    assert read_sitemap(archive + b"junk", URL) == Sitemap("text", [A, B], [])


def test_a_damaged_archive_is_not_a_sitemap():
    assert read_sitemap(gzip.compress(XML.encode())[:10] + b"\xff" * 50, URL) is None


def test_an_archive_that_inflates_without_end_fails_by_name():
    with pytest.raises(PageError, match=r"^too_large"):
        read_sitemap(gzip.compress(b" " * 1_000_000) * 2000, URL)


@pytest.mark.parametrize("body", [XML, f"{A}\n{B}"])
def test_too_many_urls_fail_by_name(body, monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_URLS", 1)
    with pytest.raises(PageError, match=r"^too_large"):
        read_sitemap(body.encode(), URL)


def test_only_types_that_sitemaps_come_in_are_worth_a_download():
    assert all(map(may_be_sitemap, ["text/xml", "application/x-gzip", "text/plain", "application/atom+xml"]))
    assert not any(map(may_be_sitemap, ["image/svg+xml", "application/pdf", "audio/mpeg"]))


STARTS = [b"", b"<urlset>", b"<feed>", b"<rss>", b"\x1f\x8b\x08", A.encode() + b"\n"]
PIECES = [
    b"<loc>",
    b"</loc>",
    b"<entry>",
    b"<link href='",
    b"'/>",
    b"<![CDATA[",
    b"<!--",
    b"&#",
    b"55296;",
    b"//",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES) | st.binary(max_size=6)).map(b"".join))
def test_any_bytes_give_http_urls_or_no_sitemap(start, rest):
    sitemap = read_sitemap(start + rest, URL)
    assert sitemap is None or all(url.startswith("http") for url in sitemap.pages + sitemap.sitemaps)
