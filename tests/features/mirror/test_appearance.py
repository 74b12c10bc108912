"""Each page looks the same in Chromium from disk as it does from its site."""

import pytest

from crawler.demo.pages import respond
from tests.support.programs import need
from tests.support.server import Reply, html, links

PICTURE = respond("GET", "/images/red.png", "", "", b"").body
SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" %s</svg>'
SPRITE = (
    SVG
    % """onload="document.title='ran'">
    <script>document.title = 'ran'</script><!-- a comment -->
    <linearGradient id="fade"><stop stop-color="red"/><stop offset="1" stop-color="blue"/></linearGradient>
    <clipPath id="half"><rect width="5" height="10"/></clipPath><path id="box" d="M0 0h10v10H0z"/>
    <symbol id="a" viewBox="0 0 10 10"><title>A</title><use xlink:href="#box" fill="url(#fade)"/></symbol>
    <symbol id="é" viewBox="0 0 10 10"><circle r="9" style="clip-path:url('#half')"/></symbol>
    <symbol id="text"><text y="20">a &lt;b&gt;<!-- c --> d<tspan>e</tspan>f</text>
        <foreignObject><img src="x" onerror="document.title='ran'"/></foreignObject>
        <image href="/no.png" onerror="document.title='ran'" width="0" height="0"/></symbol>"""
)
STYLED = (
    SVG
    % """viewBox="0 0 10 10">
    <style>/* a, b */ .c, p { fill: green; color: green } g > #b { fill: #00f }</style>
    <g id="a"><rect class="c" width="5" height="10"/><rect id="b" x="5" width="5" height="5"/></g>"""
)


def icons(*hrefs):
    return "".join(f'<svg width="140" height="40" fill="teal"><use {href}/></svg>' for href in hrefs)


PAGES = {
    "sprites": '<p id="a">Text</p>'
    + icons('xlink:href="/i.svg#a"', 'href="i.svg?v=1#%C3%A9"', 'href="/i.svg#text"', 'href="/i.svg#none"'),
    "styled": '<style>.c { opacity: .5 }</style><p class="c">Text</p>'
    + icons('href="/s.svg#a"', 'href="/i.svg#a"', 'href="/s.svg"'),
    "masks": """<style>b { display: block; height: 40px; background: red; --m: url(/s.svg) }</style>
        <b style="mask-image: url(/s.svg)"></b><b style="-webkit-mask: var(--m)"></b>""",
    "images": '<img src="/a.png"><a href="/thumb.php?id=1"><img src="/thumb.php?id=1"></a>',
    "script": '<body><script src="/script.php"></script><script src="/b.js"></script>',
    "shadow": '<div><template shadowrootmode="open"><img src="/shadow.png"></template></div>',
    "srcdoc": """<iframe srcdoc="<img src='/framed.png'>"></iframe>""",
}
FILES = {
    "/i.svg": Reply(SPRITE.encode(), type="image/svg+xml"),
    "/s.svg": Reply(STYLED, type="image/svg+xml"),
    "/a.png": Reply(PICTURE),
    "/thumb.php?id=1": Reply(PICTURE),
    "/script.php": Reply("document.write('one')"),
    "/b.js": Reply("document.write('<title>two</title>two')"),
    # A page without a doctype may use a style sheet of any type.
    "/old": Reply('<title>old</title><link rel="stylesheet" href="/style.php">Text'),
    "/style.php": Reply("/* <html> */ body { background: url(back.png) }"),
    **dict.fromkeys(("/back.png", "/shadow.png", "/framed.png"), Reply(PICTURE, type="image/png")),
}


@pytest.mark.long
def test_mislabelled_files_sprites_and_masks_show_from_disk(shell, serve):
    from playwright.sync_api import sync_playwright

    names = [*PAGES, "old"]
    pages = {f"/{name}": html(name, body) for name, body in PAGES.items()}
    site = serve({"/": html("Home", links(*names)), "/i.svg?v=1": FILES["/i.svg"], **pages, **FILES})
    said = shell.run("run", site.url(), "--mirror", "copy", "--rate", 0, "--serial").stderr
    folder = (shell.folder / said.partition("; open ")[2].strip()).parent

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=need("chromium")).new_page()

        def appearance(url):
            tab.goto(url, wait_until="networkidle")
            return tab.title(), tab.screenshot()

        online = {name: appearance(site.url(f"/{name}")) for name in names}
        hits = len(site.hits)
        differing = [name for name in names if appearance((folder / f"{name}.html").as_uri()) != online[name]]

    assert differing == []
    assert set(site.targets()[hits:]) <= {"/no.png"}
    assert [file.read_bytes() for file in (folder / "a.png", *folder.glob("thumb*.png"))] == [PICTURE] * 2
