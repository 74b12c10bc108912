"""A reparse leads each redirect chain to the answers that it got in the crawl."""

from tests.support.commands import json_lines
from tests.support.server import html, in_turn, links, redirect

SPIDER = """
def parse(page):
    yield from (page.follow(link, parse_page) for link in page.links())
    yield from (page.follow("/search", parse_page).replace(body=word) for word in ("tea", "jam"))

def parse_page(page):
    yield {"title": page.text("title")}
"""


def test_a_renamed_parser_gets_the_same_pages_through_forms_and_gates(shell, serve):
    site = serve(
        {
            "/": html("home", links("/1", "/2")),
            "/1": in_turn(redirect("/gate"), html("1")),
            "/2": html("2"),
            "/gate": redirect("/2", "Set-Cookie: session=1"),
            "/search": redirect("/results", status=303),
            "/results": in_turn(html("first results"), html("second results")),
        }
    )
    shell.write("spider.py", SPIDER)
    live = shell.crawl("spider.py", site.url(), "--name", "shop", "--archive", "--serial")
    shell.write("spider.py", SPIDER.replace("parse_page", "parse_item"))
    again = json_lines(shell.run("reparse", "shop", "--workers", 1, "-o", "-").stdout)
    for items in (live, again):
        assert sorted(item["title"] for item in items) == ["1", "2", "first results", "second results"]
