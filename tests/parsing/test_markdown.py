import pytest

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
        ("Har&shy;bour", "Harbour"),
        ("<p>~~a~~</p><p>[a]: url</p>", "\\~\\~a\\~\\~\n\n[a]\\: url"),
        (
            '<div class="tabbed-labels"><label>Linux</label><label>macOS</label></div>'
            '<div><div class="tabbed-block">apt</div><div class="tabbed-block">brew</div></div>',
            "**Linux**\n\napt\n\n**macOS**\n\nbrew",
        ),
        (
            '<div class="language-py highlight"><table><tr><td class="linenos"><pre>1\n2</pre></td>'
            "<td><pre><code>a\nb</code></pre></td></tr></table></div>",
            "```py\na\nb\n```",
        ),
        ('<div class="lang-en"><pre>a</pre></div>', "```\na\n```"),
        (
            "<ul><li><input type=checkbox disabled checked> Done<li><input type=checkbox disabled> Open</ul>",
            "- [x] Done\n- [ ] Open",
        ),
        (
            "<table><tr><td>Pier<td colspan=2>Tide<tr><td rowspan=2>North<td>1<td>2<tr><td>3</table>",
            "| Pier | Tide | Tide |\n| --- | --- | --- |\n| North | 1 | 2 |\n| North | 3 |  |",
        ),
        (
            '<p>By <span class="katex"><math><mi>x</mi><annotation encoding="application/x-tex">x_1&lt;a'
            '</annotation></math><span class="katex-html">x1</span></span></p>',
            "By $x_1< a$",
        ),
        (r'<div class="math">\[a * b\]</div>', "$$a * b$$"),
        ('<img src="/blank.gif" data-src="/pier.jpg" alt="Pier">', "![Pier](https://example.com/pier.jpg)"),
        ('<img src="/pier.jpg" data-lazy="true" alt="Pier">', "![Pier](https://example.com/pier.jpg)"),
    ],
)
def test_all_of_a_region_is_converted(markup, markdown):
    assert page(f"<main>{markup}</main>").markdown() == markdown


def test_a_selector_or_an_element_is_converted_as_it_is():
    shown = page("<nav><div><b>One</b><div>inner</div></div></nav><main>Text</main><div>Two</div>")
    assert shown.markdown("div") == "**One**\n\ninner\n\nTwo"
    assert (shown.select("nav")[0].markdown("b"), shown.select("div")[2].markdown()) == ("**One**", "Two")
    assert shown.markdown("aside") is None


@pytest.mark.parametrize(
    "markup",
    [
        '<!DOCTYPE html SYSTEM "about:legacy-compat"><p>{}</p>',
        "<main><h1>Tides</h1></main><div><p>{}</p></div>",
        '<div class="food-menu"><p>{}</p></div>' + PROSE * 5,
        "<header><h1>Tides</h1><p>{}</p></header><main><p>More</p></main>",
        f'<main>{PROSE * 3}<template id="B:0"></template></main>'
        '<div hidden id="S:0"><template id="P:1"></template></div><div hidden id="S:1"><p>{}</p></div>',
        "<div id=app></div><noscript><p>{}</p></noscript>",
    ],
)
def test_text_in_an_unusual_place_is_not_lost(markup):
    assert page(markup.format("The tide turns. " * 50)).markdown().count("The tide turns.") == 50


def test_a_short_main_is_not_given_up_for_a_long_footer():
    assert page(f"<div>MENU</div><main>Closed</main><footer>{PROSE * 5}</footer>").markdown() == "Closed"


@pytest.mark.parametrize("row", ["<div><p>member</p>", "<div>member", "<tr><td>member<td>1"])
def test_rows_that_are_never_closed_are_all_kept_and_stay_apart(row):
    start = "<table>" * row.startswith("<tr")
    assert page(start + row * 2000).markdown().split().count("member") == 2000


def test_merged_cells_cannot_make_a_small_table_huge():
    cell = f"<td rowspan=999 colspan=999>{'word ' * 200}"
    assert len(page(f"<table><tr><th>A{cell * 3}{'<tr><td>x' * 999}</table>").markdown()) < 20_000


def sentence(number):
    return f"<p>In week {number}, the office noted every tide, and the ferry crews read it each morning.</p>"


BODY = "".join(map(sentence, range(8)))
COMMENTS = (
    f'<div id="comments"><h2>Comments</h2><div class="comment"><p>CLUTTER {"and so on " * 20}</p></div></div>'
)


def test_an_article_loses_what_surrounds_it_and_keeps_all_of_its_own_parts():
    parts = (
        '<h2>Timetables</h2><ul><li><a href="/1">Spring</a><li><a href="/2">Frost</a></ul>'
        "<h3><button>May I cycle?</button></h3><p>Yes.</p><pre>ring twice</pre>"
        "<table><tr><th>Pier<th>Fare<tr><td>North<td>4</table>"
        '<figure><img src="/pier.jpg" alt="The pier"></figure>'
        '<aside class="admonition"><p>Mind the gap.</p></aside>'
        '<p>Read more: <a href="/x">CLUTTER about the ferries of other towns</a></p>'
        '<div class="newsletter-box"><p>CLUTTER: sign up, and get every tide in your inbox.</p></div>'
    )
    closing = '<h2>Downloads</h2><ul><li><a href="/c">Chart</a></ul>'
    related = '<div class="related"><h2>CLUTTER</h2><a href="/y">CLUTTER</a></div>'
    markdown = page(
        f"<main class=hentry><h1>Tides</h1><div>{BODY}{parts}{BODY}{closing}</div>{related}{COMMENTS}</main>"
    ).markdown()
    assert "CLUTTER" not in markdown
    assert markdown.count("In week") == 16
    for part in (
        "# Tides",
        "## Timetables",
        "[Frost]",
        "May I cycle?",
        "Yes.",
        "ring twice",
        "| North | 4 |",
        "pier.jpg",
        "Mind the gap.",
        "[Chart]",
    ):
        assert part in markdown


@pytest.mark.parametrize(
    "markup",
    [
        f'<meta name="generator" content="mkdocs-1.6"><main>{BODY}{COMMENTS}</main>',
        f'<main>{BODY}<form action="/basket/add"><button>Add</button></form>{COMMENTS}</main>',
        "<main>" + f'<div class="post"><span class="author">A</span>{BODY}</div>' * 3 + f"{COMMENTS}</main>",
        "<main>"
        + "".join(f'<div><h2><a href="/{n}">Week {n}</a></h2>{sentence(n)}</div>' for n in range(9))
        + COMMENTS,
    ],
    ids=["manual", "shop", "forum", "listing"],
)
def test_a_page_of_another_kind_keeps_its_whole_region(markup):
    assert "CLUTTER" in page(markup).markdown()
