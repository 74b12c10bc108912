from urllib.parse import unquote

import pytest

from crawler.demo.pages import respond
from tests.support.programs import need
from tests.support.server import Reply, html, redirect

PICTURE = respond("GET", "/images/red.png", "", "", b"").body


def cached(body, type):
    """A file that answers a conditional request with 304."""
    return lambda hit: (
        Reply(status=304) if "if-none-match" in hit.headers else Reply(body, type=type, headers=['ETag: "1"'])
    )


@pytest.fixture
def sites(serve):
    cdn = serve({"/font.woff2": cached("font", "font/woff2"), "/cdn.png": cached(PICTURE, "image/png")})
    home = f"""<meta charset=windows-1252><base href="/shop/"><title>Café</title>
        <link rel=stylesheet href="/style?v=2" integrity="sha256-stale" crossorigin>
        <style>h1 > b {{ background: url('/back.png') }}</style><h1><b>Café</b></h1>
        <img src="/Logo.png" srcset="/logo.png 1x, {cdn.url("/cdn.png")} 2x"><script src="/app.js"></script>
        <a href="list?page=2#end">Two</a><a href="/old">Old</a>
        <a href="/terms.pdf">Terms</a><a href="/gone">Gone</a>"""
    css = f"""@import "parts/more.css"; @font-face {{ font-family: f; src: url({cdn.url("/font.woff2")}) }}"""
    routes = {
        "/": cached(home.encode("cp1252"), "text/html"),
        "/style?v=2": cached(css, "text/css"),
        "/parts/more.css": cached("body { background: url(../logo.png); color: rgb(1, 2, 3) }", "text/css"),
        "/app.js": cached("document.title += '!'", "text/javascript"),
        "/shop/list?page=2": html("Two", '<a href="/">Home</a><a href="?page=3">Three</a>'),
        "/shop/list?page=3": html("Three"),
        "/old": redirect("/shop/list?page=3"),
        "/terms.pdf": cached("%PDF-1.4", "application/pdf"),
        **{f"/{name}.png": cached(PICTURE + name.encode(), "image/png") for name in ("Logo", "logo", "back")},
    }
    return serve(routes), cdn


def test_a_mirror_works_from_disk_and_a_second_run_downloads_only_changes(shell, sites):
    from playwright.sync_api import sync_playwright

    site, _ = sites
    command = ["run", site.url(), "--mirror", "copy", "--name", "m", "--rate", 0, "--serial"]
    first = shell.run(*command).stderr
    assert "Mirrored 12 files in copy, 12 new or changed" in first
    start = shell.folder / first.partition("; open ")[2].strip()

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(
            executable_path=need("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        ).new_page()
        loads = []
        tab.on("requestfailed", lambda request: loads.append(f"failed {request.url}"))
        tab.on("request", lambda request: loads.append(request.url))
        tab.goto(start.as_uri())
        assert (tab.title(), tab.evaluate("getComputedStyle(document.body).color")) == (
            "Café!",
            "rgb(1, 2, 3)",
        )
        two, old, terms, gone = tab.evaluate("[...document.links].map(link => link.href)")
        assert all(url.startswith("file:") for url in loads) and any("back.png" in url for url in loads)
        assert [(tab.goto(url), tab.title())[1] for url in (two, old)] == ["Two", "Three"]
    assert (two.endswith("#end"), gone) == (True, site.url("/gone"))
    assert (shell.folder / unquote(terms.removeprefix("file://"))).read_text() == "%PDF-1.4"

    site.routes["/shop/list?page=3"] = html("Three, changed")
    second = shell.run(*command).stderr
    assert "so not downloaded: 10" in second and "12 files in copy, 1 new or changed" in second
    assert "12 files in again, 12 new" in shell.run("export", "m", "--mirror", "again").stderr


def test_a_folder_of_other_files_is_refused_before_the_crawl(shell, serve):
    site = serve({})
    shell.write("notes/todo.txt", "mine")
    assert (
        "has files that no mirror wrote" in shell.run("run", site.url(), "--mirror", "notes", code=1).stderr
    )
    assert site.hits == []
