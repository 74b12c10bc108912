"""A form whose worker dies, and an exception in Crawlery's own code."""

import pytest

from tests.support.server import Reply, html, in_turn, links

FORM = html("shop", '<form method=post action="/order"><input name=item value=tea></form>')
ORDERING = """
    import os
    from pathlib import Path

    def parse(page):
        yield page.submit("form", None, confirm).replace({})

    def confirm(page):
        if not (mark := Path(__file__).with_name("died")).exists():
            mark.touch()
            os._exit(1)
        yield {{"ordered": True}}
"""
BUGGY = """
    from crawler.engine import pipeline

    interpret = pipeline.interpret

    def interpret_with_a_bug(claim, *rest):
        return {}["a secret"] if claim.queued.url.endswith("/bad") else interpret(claim, *rest)

    pipeline.interpret = interpret_with_a_bug

    def parse(page):
        yield {"url": page.url}
        yield from map(page.follow, page.links())
"""


@pytest.mark.parametrize("settings", ["", "retries=0"])
def test_a_form_whose_worker_dies_is_failed_by_name_until_the_user_retries_it(shell, serve, settings):
    site = serve({"/": FORM, "/order": html("thanks")})
    command = (shell.write("order.py", ORDERING.format(settings)), site.url(), "--name", "order")
    assert shell.crawl(*command, code=3) == []
    assert len(site.hits_of("/order")) == 1
    assert shell.status("order")["reasons"]["failed"] == {"form_unconfirmed": 1}
    shell.run("retry", "order")
    assert shell.crawl(*command) == [{"ordered": True}]


def test_a_form_with_retries_of_its_own_is_sent_again(shell, serve):
    site = serve({"/": FORM, "/order": html("thanks")})
    assert shell.crawl(shell.write("order.py", ORDERING.format("retries=2")), site.url()) == [
        {"ordered": True}
    ]
    assert len(site.hits_of("/order")) == 2


def test_a_form_that_the_site_has_turned_away_is_still_retried(shell, serve):
    site = serve({"/": FORM, "/order": in_turn(Reply(status=503), html("thanks"))})
    shell.write("died", "")
    items = shell.crawl(shell.write("order.py", ORDERING.format("")), site.url(), "--retry-delay", 0.05)
    assert items == [{"ordered": True}]


@pytest.mark.parametrize("mode", ["--serial", "--workers=1"])
def test_an_exception_in_our_own_code_fails_only_its_page_at_the_first_try(shell, serve, mode):
    site = serve({"/": html("home", links("/bad", "/good")), "*": html("page")})
    done = shell.run(
        "run", shell.write("buggy.py", BUGGY), site.url(), "--name", "bug", "--rate", 0, mode, code=3
    )
    (failure,) = [record for record in shell.records("bug") if record["outcome"] == "failed"]
    assert failure["reason"] == "internal_error"
    assert failure["detail"].startswith(
        "a bug in Crawlery raised KeyError at crawler/engine/pipeline.py line"
    )
    assert len(site.hits_of("/bad")) == 1 and len(shell.items("bug")) == 2
    assert not shell.status("bug")["health"]["healthy"]
    assert "KeyError: " not in done.stderr
