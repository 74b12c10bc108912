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
