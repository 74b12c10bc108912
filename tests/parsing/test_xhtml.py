import pytest

from crawler import Request, testing
from crawler.errors import PageError
from crawler.model.referrer_policy import NO_REFERRER
from crawler.spiders.loading import site_spider
from crawler.testing import Reply
from tests.support import server

NAMESPACE = "http://www.w3.org/1999/xhtml"
DOCTYPE = '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN" "xhtml1-strict.dtd"'
LINK = '<a href="/next">on</a>'


def xhtml(head="", body="", prolog=""):
    root = f'<html xmlns="{NAMESPACE}"><head>{head}</head><body>{body}</body></html>'
    return f'<?xml version="1.0"?>{prolog}{root}'


def page(text, media_type="application/xml"):
    return testing.page(Reply(text, headers={"Content-Type": media_type}))


def paths(found):
    return [link.url.removeprefix("https://example.com") for link in found.links()]


@pytest.mark.parametrize("media_type", ["application/xhtml+xml", "text/xml", "application/vnd.wap.xhtml+xml"])
@pytest.mark.parametrize(
    "name", ["script", "title", "textarea", "iframe", "style", "template", "select", "b"]
)
def test_an_element_may_close_itself(media_type, name):
    found = page(xhtml(body=f'<{name} id="a>b"/>{LINK}'), media_type)
    assert found.is_html
    assert paths(found) == ["/next"]
    assert found.texts("body > a") == found.xpath("//body/a") == [found.soup.a.text] == ["on"]


def test_cdata_and_entities_are_text_in_every_element():
    text = "<![CDATA[<a href='/no'> &amp; </title></script>]]> &lt;&eacute;"
    found = page(
        xhtml(f"<title>{text}</title>", f"<p>{text}</p><script>{text}</script>{LINK}", DOCTYPE + ">")
    )
    assert found.metadata.title == found.text("p") == "<a href='/no'> &amp; </title></script> <é"
    assert found.text("script") == r"<a href='/no'> &amp; </title><\/script> <é"
    assert paths(found) == ["/next"]


def test_json_ld_is_unescaped():
    found = page(xhtml('<script type="application/ld+json">{"a": "b &amp; c"}</script>'))
    assert found.metadata.json_ld == [{"a": "b & c"}]


def test_a_prefix_for_xhtml_is_dropped_and_any_other_is_kept():
    found = page(f"""<h:html xmlns:h='{NAMESPACE}' xmlns:o="urn:o"><h:head><h:title>T</h:title>
        <h:base href="/b/"/></h:head><h:body><h:a href="x"/><o:a href="no"/></h:body></h:html>""")
    assert (found.metadata.title, paths(found)) == ("T", ["/b/x"])


def test_a_pages_own_entities_are_expanded_within_bounds():
    found = page(xhtml("<title>&shop;&nbsp;1</title>", prolog=DOCTYPE + ' [<!ENTITY shop "Tea">]>'))
    assert found.text("head > title") == "Tea 1"
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    with pytest.raises(PageError, match=r"^markup_too_complex"):
        page(xhtml(body="&a9;", prolog=f'{DOCTYPE} [<!ENTITY a0 "ha">{entities}]>')).text()


def test_tables_and_forms_work_as_in_html():
    fields = '<textarea name="a"/><textarea name="b">\n&lt;</textarea><input name="c" value="1"></input>'
    found = page(xhtml(body=f'<form action="/s"><table><tr><td>{fields}</td></tr></table></form>'))
    assert len(found.select("table > tbody > tr")) == 1
    assert found.submit("form").url == "https://example.com/s?a=&b=%0D%0A%3C&c=1"


@pytest.mark.parametrize(
    "mistake",
    [
        "a & b <br><p>",
        "</div></b>",
        "<script>if (a<b && c) {}</script>",
        "<script>//<![CDATA[\n</script>",
        '<script src="a.js">',
        "<iframe>",
        "<![CDATA[",
        "<?php",
    ],
)
def test_a_page_that_is_not_well_formed_keeps_its_links(mistake):
    found = page(
        xhtml("<title>T</title><style/>", f"{mistake} ><a href=/dir/>in</a><p><![CDATA[x]]></p>{LINK}")
    )
    assert (found.metadata.title, paths(found)) == ("T", ["/dir/", "/next"])


def test_a_comment_that_hides_the_rest_of_the_page_fails_it():
    with pytest.raises(PageError, match=r"^bad_xml"):
        page(xhtml(body=f"<!-- {LINK}")).links()


def test_the_markup_guard_applies_and_does_not_count_closed_elements():
    assert paths(page(xhtml(body="<div/>" * 9000 + LINK))) == ["/next"]
    with pytest.raises(PageError, match=r"^markup_too_complex"):
        page(xhtml(body="<div>" * 9000)).links()


def test_only_the_roots_namespace_makes_xml_a_page():
    assert not page(f'<feed><div xmlns="{NAMESPACE}"/></feed>').is_html
    assert not page(xhtml(), "text/plain").is_html
    mislabelled = page(f"<html><p>{LINK}")
    assert (mislabelled.is_html, paths(mislabelled)) == (False, ["/next"])


def test_a_crawl_and_its_reparse_read_xhtml_and_obey_its_robots_rules(shell, serve):
    hrefs = '<a href="/data"/><a href="/hidden"/>'
    site = serve(
        {
            "/": server.Reply(xhtml("<script/><title>home</title>", hrefs), type="text/xml"),
            "/data": server.Reply('<data><a href="/no">', type="text/xml"),
            "/hidden": server.Reply(xhtml('<meta name="crawlery" content="none"/>', LINK), type="text/xml"),
        }
    )
    shell.crawl(site.url(), "--name", "shop", "--serial", "--archive")
    assert "3 done, 0 failed" in shell.run("reparse", "shop", "--workers", 1).stderr
    assert [item["title"] for item in shell.items("shop")] == ["home"]
    assert sorted(site.targets()) == ["/", "/data", "/hidden", "/robots.txt"]


def test_a_quotation_mark_that_hides_the_rest_of_the_page_fails_it():
    with pytest.raises(PageError, match=r"^bad_xml.*quotation mark"):
        paths(page(xhtml(body=f"<p class='note>{LINK}</p>")))
    assert paths(page(xhtml(body=LINK).removesuffix("</body></html>") + '<a href="/cu')) == ["/next"]


def test_a_referrer_policy_is_obeyed_under_any_xml_type():
    found = page(xhtml('<meta name="referrer" content="no-referrer"/>', LINK), "text/xml")
    assert site_spider().parse(Request(found.url), found).referrer_policy == NO_REFERRER
