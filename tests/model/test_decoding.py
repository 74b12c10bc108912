import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.model.decoding import decode
from crawler.testing import Reply, page

HTML = "text/html"
PADDING = b"<!--" + b"x" * 2000 + b"-->"
TEXTS = [
    ("gbk", "这个网站收集了各个城市的天气和交通信息，每天早上更新。"),
    ("big5", "這個網站收集了各個城市的天氣和交通資訊，每天早上更新。"),
    ("shift_jis", "このサイトは各都市の天気と交通の情報を毎朝更新しています。"),
    ("euc-jp", "このサイトは各都市の天気と交通の情報を毎朝更新しています。"),
    ("euc-kr", "이 사이트는 각 도시의 날씨와 교통 정보를 매일 아침 갱신합니다."),
    ("windows-1251", "Этот сайт собирает сведения о погоде в разных городах."),
    ("koi8-r", "Этот сайт собирает сведения о погоде в разных городах."),
    ("ibm866", "Этот сайт собирает сведения о погоде в разных городах."),
    ("windows-1252", "Le café de la gare est fermé pendant l’été."),
    ("windows-1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
    ("utf-8", "Naïve 中文"),
]


@pytest.mark.parametrize(
    ("body", "header", "wanted"),
    [
        (b"\xef\xbb\xbf<meta charset=gbk>", "text/html; charset=big5", "utf-8"),
        (b"\xfe\xff\0<", "text/html; charset=utf-8", "utf-16be"),
        (b"<meta charset=gbk>", 'text/html;Charset="Big5"', "big5"),
        (b"<meta charset=gbk>", "text/html; charset=big5, text/html", "big5"),
        (b"<meta charset=gbk>", "text/html; charset=None", "gbk"),
        (b"<META content='text/html; charset=KOI8-R' http-equiv=Content-Type>", None, "koi8-r"),
        (b"<meta charset=utf-16>", HTML, "utf-8"),
        (b"<!-- <meta charset=big5> --><p title='<meta charset=big5>'><meta charset=gbk>", HTML, "gbk"),
        (PADDING * 40 + b"<meta charset=gbk>", HTML, "gbk"),
        (PADDING + b"<script>a<b; w('<meta charset=big5>', x='\"</script><meta charset=gbk>", HTML, "gbk"),
        (b"<?xml version='1.0' encoding='gbk'?><meta charset='big5'/>", "application/xhtml+xml", "gbk"),
        (b"<?xml version='1.0' encoding='gbk'?><meta charset='big5'/>", HTML, "gbk"),
        (b"<?xml version='1.0' encoding='gbk'?><html>", HTML, "gbk"),
        (b"<html/>", "application/xhtml+xml", "utf-8"),
        (b"<p>plain", HTML, "utf-8"),
    ],
    ids=range(15),
)
def test_the_strongest_declaration_decides(body, header, wanted):
    assert decode(body, header)[1] == wanted


def test_the_byte_order_mark_is_not_text():
    assert decode("\ufeffМир".encode("utf-16le"), HTML)[0] == "Мир"


@pytest.mark.parametrize(
    ("label", "body", "wanted"),
    [
        ("gb2312", b"\xe9\x46\x80\x95\x32\x82\x36\xfe\x59", "镕€𠀀龴"),
        ("big5", b"\x9d\xef\xa3\xe1\xa1\x45\x87\x7a\xf9\xd6", "嘅€‧㡵碁"),
        ("shift_jis", b"\x87\x40\xfb\xfc\x81\x60", "①髙～"),
        ("euc-jp", b"\xad\xa1\xfc\xe2\xa1\xc1\x8e\xb1", "①髙～ｱ"),
        ("iso-2022-jp", b"\x1b$B-!\x1b(I1\x1b(J\\\x1b(B\\", "①ｱ¥\\"),
        ("ks_c_5601-1987", b"\x8c\x63", "똠"),
        ("iso-8859-1", b"\x80\x93\x81", "€“\x81"),
        ("koi8-u", b"\xae\xbe", "ўЎ"),
        ("tis-620", b"\x85\xa1", "…ก"),
    ],
)
def test_a_label_means_the_wider_repertoire_that_browsers_read(label, body, wanted):
    assert decode(body, f"text/html; charset={label}")[0] == wanted


@pytest.mark.parametrize("label", ["gbk", "big5", "shift_jis", "euc-jp", "euc-kr", "utf-8"])
def test_half_a_character_does_not_swallow_the_next_tag(label):
    assert decode(b"<b>\xe4</b>", f"text/html; charset={label}")[0] == "<b>\ufffd</b>"


@pytest.mark.parametrize(("codec", "text"), TEXTS)
def test_an_undeclared_encoding_is_detected_behind_any_amount_of_ascii(codec, text):
    page = f"<script>{'var a = 1;' * 30_000}</script><title>{text}</title>"
    assert text in decode(page.encode(codec), HTML)[0][-200:]


@pytest.mark.parametrize(("codec", "text"), TEXTS)
def test_an_encoding_is_named_as_in_the_encoding_standard(codec, text):
    assert decode(text.encode(codec), f"text/html; charset={codec}") == (text, codec)


def test_json_is_not_misread_for_the_markup_inside_it():
    body = '{"page": "<meta charset=gbk>é"}'.encode()
    found = page(Reply(body, headers={"Content-Type": "application/json"}))
    assert found.json() == {"page": "<meta charset=gbk>é"}


@pytest.mark.parametrize("end", ["<meta", "<META", "<meta<meta"])
def test_a_page_that_ends_within_a_meta_tag_is_read(end):
    found = page(Reply(f"<title>Café</title>{end}".encode(), headers={"Content-Type": HTML}))
    assert (found.text("title"), found.html) == ("Café", f"<title>Café</title>{end}")


PIECES = [
    b"<meta",
    b"<meta ",
    b"charset=",
    b"gbk",
    b'"',
    b">",
    b"<!--",
    b"<script>",
    b"\x1b$B",
    b"\xff\xfe",
    b"<?xml encoding=",
]
LABELS = ["gbk", "big5", "sjis", "euc-jp", "euc-kr", "iso-2022-jp", "utf-16", "hz-gb-2312", "x-user-defined"]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.binary()).map(b"".join),
    st.none() | st.text() | (st.sampled_from(LABELS) | st.text()).map("text/html; charset={}".format),
)
def test_any_bytes_and_header_decode_to_text_that_can_be_stored(body, header):
    text, _ = decode(body, header)
    assert text.encode().decode() == text
