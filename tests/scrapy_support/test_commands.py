import pytest

from tests.support.commands import json_lines
from tests.support.server import html

pytest.importorskip("scrapy")

OLD_SPIDER = """
    import scrapy

    class Quotes(scrapy.Spider):
        name = "quotes"
        custom_settings = {"DOWNLOAD_DELAY": 0.01, "FEEDS": {"out.csv": {"format": "csv"}}}

        def start_requests(self):
            yield scrapy.Request(self.site)

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
            yield response.follow("/proxied", meta={"proxy": "http://127.0.0.1:1"})
            hidden = dict(download_slot="a", lock=object())
            yield response.follow("/odd", meta=hidden)
"""


def test_check_names_what_is_mapped_and_unsupported(shell):
    lines = shell.run("check", shell.write("quotes.py", OLD_SPIDER), code=3).stdout.splitlines()
    assert "mapped       DOWNLOAD_DELAY: --rate 100.0" in lines
    assert [line[13:].partition(":")[0] for line in lines if line.startswith("unsupported")] == [
        "FEEDS",
        'meta["proxy"] at quotes.py line 12',
    ]


def test_what_cannot_be_seen_before_the_crawl_is_named_with_its_line(shell, serve):
    site = serve({"*": html("Quotes")})
    done = shell.run(
        "run",
        shell.write("quotes.py", OLD_SPIDER),
        "--arg",
        f"site={site.url()}",
        "--workers",
        1,
        "-o",
        "-",
        code=1,
    )
    assert (json_lines(done.stdout), site.targets()) == ([{"title": "Quotes"}], ["/"])
    assert 'meta["download_slot"] at quotes.py line 14 is not supported' in done.stderr
    assert "quotes.py line 14: the meta of a request is not supported" in done.stderr
    assert done.stderr.count('meta["proxy"] at quotes.py line 12') == 1
