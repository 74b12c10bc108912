"""An audit works wherever the pipeline runs."""

from crawler import testing
from tests.support.commands import json_lines
from tests.support.server import html, links

PAGE = '<img src="/gone.png">' + links("/about#team")


def test_a_spiders_test_can_audit_its_pages(tmp_path):
    spider = tmp_path / "spider.py"
    spider.write_text("def parse(page):\n    yield {'url': page.url}")
    pages = {"https://shop.test/": PAGE, "https://shop.test/gone.png": testing.Reply(status=404)}
    assert testing.run(spider, pages).failed == {}
    assert list(testing.run(spider, pages, audit=True).failed) == ["https://shop.test/gone.png"]


def test_a_reparse_of_an_audit_has_the_same_findings(shell, serve):
    other = serve({}, address="127.0.0.2")
    site = serve({"/": html("home", PAGE + links(other.url("/gone"))), "/about": html("about")})
    shell.run(
        "run",
        site.url(),
        "--audit",
        "--archive",
        "--allow-private",
        "--serial",
        "--rate",
        0,
        "--name",
        "shop",
    )

    def findings():
        return sorted(
            (one["url"], one["reason"]) for one in json_lines(shell.run("failed", "shop", "--json").stdout)
        )

    expected = [
        (site.url("/about#team"), "missing_anchor"),
        (site.url("/gone.png"), "http_404"),
        (other.url("/gone"), "http_404"),
    ]
    assert findings() == expected
    requests = len(site.hits)
    assert "missing anchors: 1" in shell.run("reparse", "shop", "--workers", 1).stderr
    assert (findings(), len(site.hits)) == (expected, requests)
