"""One URL in several languages is several pages: in a crawl, in a recrawl and in a reparse."""

from tests.support.server import Reply, html

LANGUAGES = """
    import crawler

    def start():
        for language in ("de", "pt"):
            yield crawler.Request("{url}").replace(headers={{"Accept-Language": language}})

    def parse(page):
        yield {{"title": page.text("title")}}
        for language in ("de", "pt"):
            yield page.follow("/about").replace(headers={{"Accept-Language": language}})
        yield page.follow("/about")
"""


def in_its_language(hit):
    """All languages have one ETag, and no Vary says that they differ."""
    if hit.headers.get("if-none-match"):
        return Reply(status=304)
    return html(f"{hit.target} {hit.headers['accept-language'][:2]}", "", 'ETag: "1"')


def test_each_language_keeps_its_own_page(shell, serve):
    site = serve({"/": in_its_language, "/about": in_its_language})
    spider = shell.write("languages.py", LANGUAGES.format(url=site.url()))
    expected = ["/ de", "/ pt", "/about de", "/about en", "/about pt"]
    for _ in range(2):
        assert sorted(item["title"] for item in shell.crawl(spider, "--archive", "--serial")) == expected
    assert shell.status("languages")["statuses"] == {"304": 5}
    shell.run("reparse", "languages")
    assert sorted(item["title"] for item in shell.items("languages")) == expected
