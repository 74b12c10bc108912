import json

import pytest

from tests.support.server import Reply, html, links, redirect

SPIDER = """
    def parse(page):
        yield {"title": page.text("title")}
        for link in page.links():
            yield page.follow(link, parse_city, city=link.text)

    def parse_city(page, city):
        yield {"city": city, "size": int(page.text("title"))}
"""


def test_parse_shows_a_pages_items_and_requests_and_starts_no_redis(shell, serve):
    site = serve({"/": html("Home", '<a href="/lisbon">Lisbon</a>')})
    lines = shell.run("parse", site.url(), shell.write("spider.py", SPIDER)).stdout.splitlines()
    assert lines == ['{"title":"Home"}', f"GET {site.url('/lisbon')} -> parse_city(page, city='Lisbon')"]
    assert site.targets() == ["/"]
    assert not (shell.folder / ".crawlery").exists()


def test_a_file_that_a_spider_leaves_open_is_written_as_the_command_ends(shell):
    spider = 'notes = open("notes.txt", "w")\ndef parse(page):\n    notes.write("seen")\n    yield {}\n'
    shell.run("parse", shell.write("page.html", "<p>text"), shell.write("spider.py", spider))
    assert (shell.folder / "notes.txt").read_text() == "seen"


def test_a_file_that_a_spider_leaves_open_is_written_as_a_serial_run_ends(shell, serve):
    spider = 'notes = open("notes.txt", "w")\ndef parse(page):\n    notes.write("seen")\n    yield {}\n'
    shell.run("run", shell.write("spider.py", spider), serve({"/": html("Home")}).url(), "--serial")
    assert (shell.folder / "notes.txt").read_text() == "seen"


def test_parse_reads_a_saved_page_in_its_own_encoding_for_a_named_parser(shell):
    (shell.folder / "saved").write_bytes("<meta charset=gbk><title>7</title><h1>城市</h1>".encode("gbk"))
    done = shell.run(
        "parse", "saved", shell.write("spider.py", SPIDER), "--parser", "parse_city", "--arg", "city=X"
    )
    assert json.loads(done.stdout) == {"city": "X", "size": 7}
    assert shell.run("parse", "saved", "--css", "h1").stdout == "城市\n"


def test_a_saved_pages_links_are_resolved_against_the_url_it_came_from(shell):
    page = shell.write("page.html", links("b.html"))
    assert (
        "GET https://example.com/a/b.html"
        in shell.run("parse", page, "--url", "https://example.com/a/").stdout
    )


def test_a_selector_prints_text_that_cannot_steer_the_terminal_and_no_match_is_a_failure(shell):
    page = shell.write("page.html", "<p>one \x1b[2J</p><p>two</p>")
    assert shell.run("parse", page, "--css", "p").stdout == "one \\x1b[2J\ntwo\n"
    assert "0 elements" in shell.run("parse", page, "--css", "h1", code=1).stderr


def test_mistakes_are_named_without_a_traceback_of_ours(shell):
    page, spider = shell.write("page.html", "<title>x</title>"), shell.write("spider.py", SPIDER)
    bug = shell.run("parse", page, spider, "--parser", "parse_city", "--arg", "city=X", code=1).stderr
    assert 'int(page.text("title"))' in bug
    assert "crawler/" not in bug
    assert 'no parser "nope"' in shell.run("parse", page, spider, "--parser", "nope", code=2).stderr
    assert "cannot read gone.html" in shell.run("parse", "gone.html", code=1).stderr
    assert "the page comes first" in shell.run("parse", spider, page, code=2).stderr


def test_parse_follows_redirects_with_cookies_but_keeps_credentials_and_the_guard(shell, serve):
    other, private = serve({"/": html("other")}), serve({"/": html("private")}, address="127.0.0.2")
    gate = lambda hit: redirect(other.url() if "cookie" in hit.headers else "/", "Set-Cookie: a=1")  # noqa: E731
    site = serve({"/": gate, "/in": redirect(private.url())})
    assert shell.run("parse", site.url(), "--css", "title", "--auth", "me:pw").stdout == "other\n"
    assert ["authorization" in hit.headers for hit in site.hits + other.hits] == [True, True, False]
    assert "private_address" in shell.run("parse", site.url("/in"), code=1).stderr
    assert private.connections == 0


def test_the_shell_has_the_page_ready_even_an_error_page_and_can_fetch_another(shell, serve):
    site = serve({"/": Reply(f"<h1>Gone</h1>{links('/next')}", 404), "/next": html("Next")})
    typed = 'print(page.status, page.text("h1"), fetch(page.links()[0]).text("title"))\n'
    assert "404 Gone Next" in shell.run("shell", site.url(), stdin=typed).stdout


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "utf-8"])
def test_parse_prints_valid_json_whatever_the_terminals_encoding(shell, encoding):
    text = "é 城 😀 \x7f\x9b \u202e \u2028 \\é"
    shell.environment["PYTHONIOENCODING"] = encoding
    spider = shell.write("spider.py", f"def parse(page):\n    yield {{'é': {text!a}}}")
    printed = shell.run("parse", shell.write("page.html", "<p>"), spider).stdout
    assert json.loads(printed) == {"é": text}
    assert printed.strip().isprintable()
    assert ("城" in printed) == (encoding == "utf-8")
