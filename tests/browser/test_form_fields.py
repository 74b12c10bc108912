from crawler.parsing.page import Page
from tests.support.rendering import render
from tests.support.server import html


def test_a_field_after_a_stray_closing_tag_stays_with_its_form_on_a_rendered_page(browser, site):
    form = "<div><form method=post><input name=id></div><input name=token value=1></form><input name=outside>"
    site.routes["/"] = html("Form", form)

    assert Page(render(browser, site)).submit("form").body == b"id=&token=1"
