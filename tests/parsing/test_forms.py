from email import message_from_bytes

import pytest

from crawler import CrawleryError
from crawler.testing import Reply, page

URL = "https://example.com/app/form?old=1"


def posted(inside, fields=None, css="form", after=""):
    return page(f'<form id="f" method="post">{inside}</form>{after}', URL).submit(css, fields).body.decode()


@pytest.mark.parametrize(
    ("inside", "body"),
    [
        (
            '<input type=hidden name=t value="a b&amp;~*é"><input name=e><input value=x>',
            "t=a+b%26%7E*%C3%A9&e=",
        ),
        ("<input type=checkbox name=a><input type=CHECKBOX name=b checked>", "b=on"),
        ("<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked>", "r=2"),
        ("<select name=s><option disabled>a<option> b\n c <option>d</select>", "s=b+c"),
        ("<select name=s><option selected value=1><option selected value=2></select>", "s=2"),
        ("<select name=s multiple><option selected>a<option>b<option selected>c</select>", "s=a&s=c"),
        ("<select name=s multiple><option>a</select><select name=t size=3><option>a</select>", ""),
        ("<select name=s><optgroup disabled><option>a</optgroup><option>b</select>", "s=b"),
        ("<textarea name=t>\n a\nb</textarea>", "t=+a%0D%0Ab"),
        ("<input name=a disabled><fieldset disabled><legend><input name=b></legend><input name=c>", "b="),
        ("<button type=button name=a></button><input type=reset name=b><button name=c value=1>", "c=1"),
        ("<input type=submit name=a value=1><input type=submit name=b value=2>", "a=1"),
        ("<input type=image name=go>", "go.x=0&go.y=0"),
        ("<input type=hidden name=_charset_><input type=file name=f>", "_charset_=UTF-8&f="),
    ],
)
def test_a_form_sends_what_a_browser_would(inside, body):
    assert posted(inside) == body


def test_fields_belong_to_the_form_that_they_name():
    assert posted("<input name=a form=other><input name=b>", after="<input name=c form=f>") == "b=&c="


def test_a_form_opened_inside_a_table_owns_the_rows_after_it():
    html = "<table><form method=post><input type=hidden name=t value=1><tr><td><input name=a></tr>"
    assert page(html + "</form></table><input name=outside>").submit("form").body == b"t=1&a="


def test_given_fields_replace_remove_tick_and_add():
    inside = (
        "<input name=a value=0><input name=b><input type=checkbox name=c value=yes><input name=d value=4>"
    )
    assert posted(inside, {"a": [1, "2"], "b": None, "c": True, "e": 0}) == "a=1&a=2&d=4&c=yes&e=0"


def test_another_button_is_pressed_by_selector_or_by_name():
    inside = "<button name=save value=1></button><button id=d name=drop value=2></button>"
    assert (
        posted(inside, css="#d")
        == posted(inside, {"drop": True})
        == posted(inside, {"drop": "2"})
        == "drop=2"
    )


def test_a_button_may_change_where_and_how_the_form_goes():
    html = "<form action=/a><input name=q><button formaction=/b formmethod=POST></form>"
    request = page(html, URL).submit("form")
    assert (request.method, request.url, request.body) == ("POST", "https://example.com/b", b"q=")


def test_a_get_form_replaces_the_query_and_an_empty_action_ignores_the_base():
    request = page('<base href="/x/"><form action=""><input name=q></form>', URL).submit("form", {"q": "a b"})
    assert (request.method, request.url, request.body) == ("GET", "https://example.com/app/form?q=a+b", None)


@pytest.mark.parametrize(
    ("attribute", "sent"), [("", "%D6%D0%26%23128512%3B"), ("utf-8", "%E4%B8%AD%F0%9F%98%80")]
)
def test_values_are_sent_in_the_forms_encoding_or_else_the_pages(attribute, sent):
    html = f'<form accept-charset="{attribute}"></form>'.encode()
    found = page(Reply(html, headers={"Content-Type": "text/html; charset=gbk"}))
    assert found.submit("form", {"q": "中😀"}).url.endswith(f"?q={sent}")


def test_a_multipart_form_reads_back_and_is_the_same_request_each_time():
    found = page(
        '<form method=post enctype="multipart/form-data"><input name=a><input type=file name=f></form>'
    )
    request = found.submit("form", {"a": "é\nb"})
    message = message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
    )
    parts = [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]
    assert parts == [("a", None, "é\r\nb".encode()), ("f", "", b"")]
    assert request.fingerprint() == found.submit("form", {"a": "é\nb"}).fingerprint()


def test_another_origin_learns_only_the_pages_origin():
    own, other = (
        page(f"<form method=post action={a}>", URL).submit("form") for a in ("/", "//other.example/")
    )
    assert (own.headers["Referer"], own.headers["Origin"]) == (URL, "https://example.com")
    assert other.headers["Referer"] == "https://example.com/"


@pytest.mark.parametrize(
    ("html", "fields", "message"),
    [
        ("<p>", None, "matches no form"),
        ('<form action="javascript:go()">', None, "not sent to an http"),
        ("<form>", {"a": b"secret"}, 'field "a" must be text'),
    ],
)
def test_a_form_that_cannot_be_sent_is_refused(html, fields, message):
    with pytest.raises(CrawleryError, match=message):
        page(html).submit("form", fields)


# Each body is what Chromium sends for the form with the id "f".
@pytest.mark.parametrize(
    ("html", "body"),
    [
        ("<div>FORM<input name=a></div><input name=b></form><input name=c>", "a=&b="),
        ("<div>FORM</div><select name=a><option>1</select><textarea name=b></textarea>", "a=1&b="),
        ("<table><tr><td>FORM<input name=a><td><input name=b></table><input name=c></FORM>", "a=&b=&c="),
        ("<table>FORM<tr><td><input name=a></td></form><td><input name=b></table>", "a="),
        ("<table><tr><td><input name=a></td></tr>FORM<input name=b></table>", "b="),
        ("<div>FORM</div><form id=inner><input name=a></form><input name=b></form>", "a="),
        ("FORM<div></form><input name=a></div><input name=b>", "a="),
        ("<form><div></form><p>FORM</div><input name=a>", "a="),
        ("<div>FORM</div><input name=a form=g><input name=b form=''><input name=c>", "c="),
        ("<div>FORM</div><!--</form>--><script></form></script><a id='</form>'><input name=a>", "a="),
        ("<div>FORM</div><template></form></template><svg><title/></svg><input name=b>", "b="),
        ("<div>FORM</div><img src=a </form><input name=b>", "b="),
    ],
)
def test_a_field_belongs_to_the_form_that_was_open_when_its_tag_was_read(html, body):
    html = html.replace("FORM<", "<form id=f method=post><")
    assert page(html).submit("#f").body.decode() == body


def test_a_button_after_a_stray_closing_tag_submits_its_form():
    html = "<div><form method=post><input name=a></div><button name=b value=1></button></form>"
    assert page(html).submit("button").body == b"a=&b=1"


def test_a_form_in_a_table_that_was_saved_from_a_browser_owns_the_rows_up_to_the_next_form():
    rows = "<form method=post></form><tr><td><input name=a></tr><form></form><tr><td><input name=b></tr>"
    assert page(f"<table>{rows}</table>").submit("form").body == b"a="


@pytest.mark.parametrize(
    ("attributes", "value"),
    [
        ("type=range", "50"),
        ("type=range min=1 max=4", "3"),
        ("type=range min=0 max=1 step=.1 value=0.26", "0.3"),
        ("type=range min=0 step=7 value=500", "98"),
        ("type=color", "%23000000"),
        ("type=color value=Red", "%23ff0000"),
        ("type=number value=1,5", ""),
        ("type=number value=01.50", "01.50"),
        ("type=date value=2023-02-30", ""),
        ("type=datetime-local value='2020-01-01 10:00:00'", "2020-01-01T10%3A00"),
        ("type=email value=' a '", "a"),
        ("dirname=d dir=rtl", "&d=rtl"),
    ],
)
def test_an_input_starts_with_the_value_that_a_browser_gives_it(attributes, value):
    assert posted(f"<input name=a {attributes}>") == f"a={value}"
