"""Forms that a page's own script posts."""

import pytest

from crawler.features.archive.renderings import decode_rendering, encode_rendering
from crawler.options import Options
from tests.support.rendering import failure, render
from tests.support.server import html, text

FORM = "<form method=post action=/send {}><input type=hidden name=ticket value=secret></form>"
SUBMIT = "<script>document.forms[0].submit()</script>"


@pytest.mark.parametrize(
    "code", [SUBMIT, "<script>setTimeout(() => document.forms[0].submit(), 1500)</script>"]
)
def test_a_form_that_leaves_the_loading_page_is_a_redirect_that_carries_it(browser, site, code):
    site.routes["/"] = html("page", FORM.format("") + code)
    response = render(browser, site)
    assert (response.headers["location"], site.targets()) == (site.url("/send"), ["/"])
    assert response.rendering.form.body == b"ticket=secret"
    assert b"secret" not in encode_rendering(response.rendering)


def test_a_rendering_that_was_archived_before_forms_were_still_opens():
    stored = b"""{"responses": [], "frames": [], "screenshot": null,
        "cut_short": null, "failed_load": null, "final_url": null}"""
    assert decode_rendering(stored).form is None


def test_a_page_that_has_posted_a_form_into_a_frame_is_not_retried(browser, site):
    markup = "<iframe name=inner></iframe>" + FORM.format("target=inner") + SUBMIT
    site.routes = {"/": html("page", markup), "/send": text("", 504)}
    noted = []
    rules = {"will_retry": True, "before_form": lambda: noted.append(site.targets())}
    error = failure(browser, site, Options(timeout=3, retry_delay=0), wait_for="h1", **rules)
    assert (error.retryable, noted, site.targets()) == (False, [["/"]], ["/", "/send"])
    assert "not sent again" in error.detail


def test_a_form_that_a_click_would_send_is_named_and_not_sent(browser, site):
    site.routes["/"] = html("page", "<form method=post action=/send><button>Go")
    rendering = render(browser, site, click="button").rendering
    assert rendering.cut_short.startswith(f"the form for {site.url('/send')} was not sent")
    assert site.targets() == ["/"]


def test_a_form_for_another_window_is_named_and_not_sent(browser, site, monkeypatch):
    monkeypatch.setattr("crawler.browser.tab.RELAY_SECONDS", 0)
    site.routes["/"] = html("page", FORM.format("target=_blank") + SUBMIT)
    rendering = render(browser, site).rendering
    assert rendering.failed_load == f"could not load {site.url('/send')} (other windows are blocked)"
    assert site.targets() == ["/"]
