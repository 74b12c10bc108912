import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPHeaderDict

from crawler.model.decoding import decode
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.links import anchors as links
from crawler.testing import page

URL = "http://a.test/dir/page"


def targets(html, encoding="utf-8"):
    found = links.page_urls(parse_html(html, 5000), URL, encoding)
    return [url.removeprefix("http://a.test") for url in found]


@pytest.mark.parametrize(
    ("html", "wanted"),
    [
        ('<a href="x"></a><BASE target=t><BASE href="/shop/"><base href="/no/">', ["/shop/x"]),
        ('<base href="javascript:;"><a href="x">', ["/dir/x"]),
        ('<svg><base href="/no/"></svg><a href="x">', ["/dir/x"]),
        ('<a href="/s?a=1&region=eu&copy=2&amp;b=3">', ["/s?a=1&region=eu&copy=2&b=3"]),
        ('<a href="http://[x]/"><a href="tel:1"><a name=y><a href="/ok">', ["/ok"]),
        ('<a href="/b#1"><a href="/a"><a href="../b#2"><a href="/a #x">', ["/b", "/a", "/a%20"]),
        ("<a href>", ["/dir/page"]),
        ("<p>a\0b<a href=/after>", ["/after"]),
        ("<IFRAME src=/i></IFRAME><a href=/a></a><map><area href=/m></map>", ["/i", "/a", "/m"]),
        ("<frameset><frame src=/f></frameset>", ["/f"]),
        ('<iframe src=""></iframe><iframe src=/no srcdoc=x></iframe>', []),
        ('<svg><a xlink:href="/old"/><a href="/new" xlink:href="/no"/></svg>', ["/old", "/new"]),
        ("<noscript><a href=/plain></a></noscript>", ["/plain"]),
        ("<template><base href=/no/><a href=/no></a></template><a href=x>", ["/dir/x"]),
        ("<!--<a href=/no>--><script>'<a href=/no>'</script><textarea><a href=/no></textarea>", []),
        ("<link href=/no><img src=/no><meta name=refresh content='0;url=/no'>", []),
        ("</body></html><a rel=nofollow href=/late>", ["/late"]),
    ],
)
def test_a_page_leads_where_a_browser_could_go(html, wanted):
    assert targets(html) == wanted


def test_queries_take_the_encoding_of_the_page():
    assert targets('<a href="/中?q=中文#x">', "gbk") == ["/%E4%B8%AD?q=%D6%D0%CE%C4"]


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        *[
            (form, ["/n"])
            for form in ("0;URL='/n'", " 5 , url = /n ", "0 /n", ".5;/n", "1;url='/n'x", "0;url='/n")
        ],
        ("0;url=/n;v=1?a=b,c", ["/n;v=1?a=b,c"]),
        ("0;urn", ["/dir/urn"]),
        *[(form, []) for form in ("30", "30; ", "url=/n", "-1;url=/n", "5s;url=/n", "0;url=javascript:x")],
    ],
)
def test_a_refresh_is_read_by_the_standards_steps(content, wanted):
    assert targets(f'<META content="{content}" HTTP-EQUIV=Refresh>') == wanted


def test_a_refresh_header_leads_on_with_its_raw_bytes():
    assert links.refresh_url(HTTPHeaderDict({"refresh": "0; url=/caf\xe9"}), URL) == "http://a.test/caf%E9"
    assert links.refresh_url(HTTPHeaderDict(), URL) is None


def test_each_selected_node_gives_its_own_url():
    found = page("<base href=/b/><a href=x></a><a></a><iframe src=y></iframe>", url=URL).links()
    assert [link.url for link in found] == ["http://a.test/b/x", "http://a.test/b/y"]


@pytest.mark.parametrize(
    ("html", "wanted"),
    [
        ('<META NAME="Robots" CONTENT="NOINDEX,FOLLOW">', {"noindex"}),
        ('<meta content="none" name="robots">', {"noindex", "nofollow"}),
        ('<meta name=robots content=all><p><meta name=crawlery content="index nofollow">', {"nofollow"}),
        ('<meta name=otherbot content="noindex"><meta name=robots>', set()),
        ('<meta name=robots content="max-image-preview: none">', set()),
    ],
)
def test_meta_tags_for_all_robots_or_for_this_one_are_obeyed(html, wanted):
    assert links.robots_directives(parse_html(html, 5000), HTTPHeaderDict(), "Crawlery/1.0") == wanted


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (["NoIndex, nofollow"], {"noindex", "nofollow"}),
        (["otherbot: noindex, nofollow"], set()),
        (["otherbot: noindex", "nofollow"], {"nofollow"}),
        (["otherbot: nofollow, crawlery: noindex"], {"noindex"}),
        (["unavailable_after: Friday, 25 Jun 2100 15:00:00 GMT, noindex"], {"noindex"}),
    ],
)
def test_x_robots_tag_is_obeyed_unless_it_names_another_robot(lines, wanted):
    headers = HTTPHeaderDict([("x-robots-tag", line) for line in lines])
    assert links.robots_directives(None, headers, "crawlery/1.0") == wanted


PIECES = [
    *(
        b"<a href=",
        b"<base href=",
        b"<iframe src=",
        b"<meta http-equiv=refresh content=0;",
        b"<meta name=robots ",
    ),
    *(
        b"<svg>",
        b"<table>",
        b"<td>",
        b"<b>",
        b"</b>",
        b"</p>",
        b"<form>",
        b"</form>",
        b">",
        b"'",
        b"//",
        b"?",
    ),
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), min_size=8).map(b"".join), st.text())
def test_any_bytes_and_headers_give_only_http_links(body, header):
    text, encoding = decode(body, None)
    # The limit is low enough to send most inputs through the check of their nesting.
    tree = parse_html(text + "<br>" * 101, 100)
    headers = HTTPHeaderDict({"X-Robots-Tag": header, "Refresh": "0;" + header})
    links.robots_directives(tree, headers, "crawlery")
    found = [*links.page_urls(tree, URL, encoding), links.refresh_url(headers, URL) or URL]
    assert all(url.startswith(("http://", "https://")) for url in found)
