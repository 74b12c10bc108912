import pytest

from crawler.parsing.file_names import file_name
from crawler.parsing.mislabelled import asset_type

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.mark.parametrize(
    ("name", "body", "real_type"),
    [
        ("a.php", PNG, "image/png"),
        ("a.php", b"RIFF\0\1\0\0WEBPVP8 ", "image/webp"),
        ("a.php", b"wOF2\0\1\0\0", "font/woff2"),
        ("a.php", b"/* for <body> */ a:hover, .b { color: red }", "text/css"),
        ("a.css?v=1", b"[hidden] {}", "text/css"),
        ("a.php", b"var a = { b: 1 }", "text/plain"),
        ("a.js", b"document.write('<body>')", "text/plain"),
        ("a.css", b"\n<h1>Not found</h1>", "text/html"),
        ("a.png", b"Warning: no such file <html><body>", "text/html"),
        ("a.php", b"ID3 tags <title>explained</title>", "text/html"),
    ],
)
def test_the_body_says_what_an_asset_is_that_was_sent_as_html(name, body, real_type):
    assert asset_type("text/html", f"https://a.test/{name}", body) == real_type


def test_a_saved_image_that_was_sent_as_html_is_named_as_an_image():
    assert file_name(PNG, "text/html", "https://a.test/thumb.php").endswith(".png")
