import pytest

from crawler.http.media import is_html, media_type, needs_sniffing


@pytest.mark.parametrize(
    ("header", "wanted"),
    [
        ("Text/HTML; charset=UTF-8", "text/html"),
        ("text/html charset=utf-8", "text/html"),
        ("text/plain, text/html, */*", "text/html"),
        ('text/plain; note="a, text/html"', "text/plain"),
    ],
)
def test_a_declared_type_is_believed(header, wanted):
    assert media_type(header, b"%PDF-") == wanted
    assert not needs_sniffing(header)


@pytest.mark.parametrize("header", [None, "", "html", "unknown/unknown", "*/*", "; charset=utf-8"])
def test_a_missing_or_unknown_type_is_sniffed(header):
    assert needs_sniffing(header)
    assert media_type(header, b"\r\n <!DOCTYPE HTML>") == "text/html"


@pytest.mark.parametrize(
    ("start", "wanted"),
    [
        (b"<meta charset=utf-8>", "text/html"),
        ("\ufeff<html>".encode("utf-16le"), "text/html"),
        (b'<?xml version="1.0"?><html xmlns="x">', "text/html"),
        (b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">', "application/xhtml+xml"),
        (b'<?xml version="1.0"?><urlset>', "text/xml"),
        (b"<!-- made by a plugin --><urlset>", "text/xml"),
        (b"\x1f\x8b\x08\x00", "application/x-gzip"),
        (b"\x00\x01", "application/octet-stream"),
        (b"\xef\xbb\xbf<html><meta", "text/html"),
        (b"just words", "text/plain"),
    ],
)
def test_the_first_bytes_tell_the_type(start, wanted):
    assert media_type(None, start) == wanted


def test_xhtml_counts_as_html_and_other_xml_does_not():
    assert is_html("application/xhtml+xml")
    assert not is_html("text/xml")
