import json
from io import BytesIO

import pytest

from crawler import Request, testing
from crawler.options import Options
from crawler.spiders.loading import site_spider
from crawler.testing import page

pytest.importorskip("html_to_markdown")

PROSE = "<p>The harbour office keeps a record of every tide, which the crews read each morning.</p>" * 3


@pytest.mark.parametrize(
    "markup",
    [
        "<nav>MENU</nav><main>{}<nav>MENU</nav></main><footer>MENU</footer>",
        "<div>MENU</div><article>{}</article>",
        '<div class="navheader"><table><tr><th>MENU</th></tr></table></div><div class="has-sidebar">{}</div>',
        '<header><h1><a href="/">MENU</a></h1></header><div id="sidebar">MENU</div>{}',
        '<table><tr><td><a href="/">MENU</a></td><td>{}</td></tr></table>',
    ],
)
def test_the_main_content_is_whole_and_has_no_menu(markup):
    content = f'<h1>Tides</h1>{PROSE}<div id="cookies"><h2>Cookies</h2><p>They are baked daily.</p></div>'
    markdown = page(markup.format(content)).markdown()
    assert markdown.startswith("# Tides\n") and markdown.endswith("## Cookies\n\nThey are baked daily.")
    assert "MENU" not in markdown


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ('<ul><li><a href="/a">Spring</a></li></ul>', "- [Spring](https://example.com/a)"),
        (
            "<h3><button>May I?</button></h3><p hidden>From <time>1 March</time>.</p>",
            "### May I?\n\nFrom 1 March.",
        ),
        ('<h2>Use<a href="#use">¶</a></h2>', "## Use"),
        ("<ul><li>Run:<pre>a\n  b</pre></li></ul>", "- Run:\n\n  ```\n  a\n    b\n  ```"),
        ("<table><tr><td>Like so</td><td><pre>a\nb</pre></td></tr></table>", "Like so\n\n```\na\nb\n```"),
        ("<p>__init__, &lt;b&gt;, [a](b), 1 &lt; 2 - 3</p>", r"\_\_init\_\_, \<b>, [a]\(b), 1 < 2 - 3"),
        ('<pre>a ::= <a href="#b"><code>b</code></a> &lt;c&gt;</pre>', "```\na ::= b <c>\n```"),
        ('<a href="javascript:go()">Go</a>', "Go"),
    ],
)
def test_all_of_a_region_is_converted(markup, markdown):
    assert page(f"<main>{markup}</main>").markdown() == markdown


def test_a_selector_or_an_element_is_converted_as_it_is():
    shown = page("<nav><div><b>One</b><div>inner</div></div></nav><main>Text</main><div>Two</div>")
    assert shown.markdown("div") == "**One**\n\ninner\n\nTwo"
    assert (shown.select("nav")[0].markdown("b"), shown.select("div")[2].markdown()) == ("**One**", "Two")
    assert shown.markdown("aside") is None


def pdf(words):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def dictionary(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, stream = PdfWriter(), ContentStream(None, None)
    sheet = writer.add_blank_page(200, 200)
    font = dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    sheet[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
    stream.set_data(f"BT /F1 12 Tf 10 100 Td ({words}) Tj ET".encode())
    sheet.replace_contents(stream)
    writer.add_metadata({"/Title": "Fares"})
    writer.write(output := BytesIO())
    return output.getvalue()


def test_the_site_spider_takes_its_content_from_a_selector_and_from_documents():
    as_pdf = {"Content-Type": "application/pdf"}
    pages = {
        "/": '<a href="/a.pdf"></a><a href="/bad.pdf"></a><a href="/b"></a>All<p class="body">Part</p>',
        "/a.pdf": testing.Reply(pdf("One way costs 4"), headers=as_pdf),
        "/bad.pdf": testing.Reply(b"%PDF-1.4 cut", headers=as_pdf),
        "/b": "<main>No match</main>",
    }

    def fetch(request):
        return testing._response(request.url, pages[request.url.removeprefix("http://a.test")])

    options = Options(content="text", content_css=".body", documents=True)
    visits = list(testing.walk(site_spider(), [Request("http://a.test/")], fetch, options))
    items = [json.loads(item) for visit in visits for item in visit.output.items]
    assert [(item["title"], item["content"]) for item in items] == [
        (None, "Part"),
        ("Fares", "One way costs 4"),
        (None, "No match"),
    ]
    assert [visit.error.reason for visit in visits if visit.error] == ["bad_document"]
