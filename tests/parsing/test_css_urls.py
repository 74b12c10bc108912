import tracemalloc

import pytest

from crawler.parsing.links.css_urls import css_urls, property_of, replace_css_urls


@pytest.mark.parametrize(
    ("css", "hrefs"),
    [
        ("a{b:url(1) URL( 2 ) url('3') url( \"4\" )}", ["1", "2", "3", "4"]),
        ("@import '1';@IMPORT/**/\"2\" print;@import url(3) supports(content:'no');", ["1", "2", "3"]),
        ("a{b:image-set('1' 1x type('no'),url('2') 2x,'3' 3x);content:'no'}", ["1", "2", "3"]),
        ("a{b:-webkit-image-set(url(1) 1x,'2' 2x);c:format('no')}", ["1", "2"]),
        ("/* url(no) */a{content:'url(no)\\'/*';b:url(1)}/* url(no)", ["1"]),
        ("@namespace s url(no);@namespace url('no');a{b:my-url(no);c:url(1)}", ["1"]),
        ("a{b:url(a\\)b\\20 c) url('d\\\ne\\E9') url(/*f*/) url(\\0)}", ["a)b c", "deé", "/*f*/", "\ufffd"]),
        (".a\\'b{c:url(1)}", ["1"]),
        ("a{b:url(no no) url(no'no);c:'no\n;d:url(1)}", ["1"]),
    ],
)
def test_urls_are_found_where_a_browser_finds_them(css, hrefs):
    assert [url.href for url in css_urls(css)] == hrefs


def test_only_the_urls_that_change_are_written_again():
    css = "@import 'a';\r\np{x:url( a ) url(b);y:'a'}}"

    changed = replace_css_urls(css, lambda url: '"</style>' if url.href == "a" else url.href)

    new = '"\\22 \\3c /style>"'
    assert changed == f"@import {new};\r\np{{x:url( {new}) url(b);y:'a'}}}}"


def test_the_property_of_a_url_is_known():
    css = ".mask:hover{background:url(a);/* icon: */ MASK-image : url(b),url(c)}"
    assert [property_of(css, url) for url in css_urls(css)] == ["background", "mask-image", "mask-image"]


@pytest.mark.parametrize("filler", [".a{color:rgb(1,2,3);b:'c'}", "(", "\\a", "/**/"])
@pytest.mark.parametrize("around", ["%s", "a{b:'%s'}"])
def test_scanning_takes_less_memory_than_a_few_copies_of_the_text(filler, around):
    css = around % (filler.replace("'", '"') * (100_000 // len(filler))) + " a{b:url(last.png)}"
    tracemalloc.start()
    try:
        changed = replace_css_urls(css, lambda url: "new.png")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert changed.endswith('url("new.png")}') and peak < 4 * len(css)
