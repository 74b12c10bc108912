import re
from email import message_from_bytes
from pathlib import Path

import pytest

from crawler import CrawleryError, PageError, Upload
from crawler.testing import page, run
from tests.support.commands import ROOT
from tests.support.server import html

FORM = """<form id=import method=post action=/import enctype=multipart/form-data>
<input name=title><input type=file name=files multiple><input type=hidden name=token value=t></form>"""
EVERY_BYTE = bytes(range(256)) + b"\r\n\n\r--\r\n"


def parts(content_type, body):
    message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


def uploaded(file):
    request = page(FORM).submit("form", {"files": file})
    _, part, _ = parts(request.headers["Content-Type"], request.body)
    return part[1:]


def test_the_manuals_recipe_uploads_each_file_unchanged_in_its_fields_place(shell, serve):
    section = (ROOT / "docs" / "spiders.md").read_text().partition("### Uploading files")[2]
    recipe = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1].replace("\n", "\n  ")
    code = (
        "import crawler\nfrom pathlib import Path\ndef parse_result(page): yield {'t': page.text('title')}\n"
    )
    shell.write("shop.py", f"{code}def parse(page):\n  {recipe}")
    (shell.folder / "front.jpg").write_bytes(EVERY_BYTE * 4000)
    site = serve({"/": html("form", FORM), "/import": html("thanks")})
    assert shell.crawl("shop.py", site.url()) == [{"t": "thanks"}]
    (hit,) = site.hits_of("/import")
    assert parts(hit.headers["content-type"], hit.body) == [
        ("title", None, None, b"Tea"),
        ("files", "front.jpg", "image/jpeg", EVERY_BYTE * 4000),
        ("files", "notes.csv", "text/csv", b"id,name\n1,tea\n"),
        ("token", None, None, b"t"),
    ]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (Upload("A.PNG", b""), ("A.PNG", "image/png", b"")),
        (Upload("a.tar.unknown", "é"), ("a.tar.unknown", "application/octet-stream", "é".encode())),
        (Upload("a.png", b"x", "text/csv; charset=utf-8"), ("a.png", "text/csv; charset=utf-8", b"x")),
        (Upload('a"\r\nX: y.txt', b"x"), ("a%22%0D%0AX: y.txt", "text/plain", b"x")),
    ],
)
def test_a_files_name_stays_a_name_and_gives_its_type(file, expected):
    assert uploaded(file) == expected


def test_only_uploads_with_the_same_content_are_duplicates():
    first, again, other = (page(FORM).submit("form", {"files": Upload("a", text)}) for text in "112")
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()


def test_a_file_may_hold_an_earlier_upload():
    earlier = page(FORM).submit("form", {"files": Upload("a", b"1")}).body
    assert uploaded(Upload("a", earlier))[2] == earlier


def test_a_form_without_a_file_keeps_the_boundary_that_stored_crawls_know_it_by():
    assert (
        page(FORM)
        .submit("form", {"title": "a"})
        .headers["Content-Type"]
        .endswith("=crawlery17997c02d3351f2c8ef01dcfb20e2ed9")
    )


@pytest.mark.parametrize("attributes", ["method=post", "enctype=multipart/form-data"])
def test_a_form_that_would_drop_the_content_is_refused(attributes):
    with pytest.raises(CrawleryError, match="not posted as multipart/form-data"):
        page(f"<form {attributes}><input type=file name=f></form>").submit("form", {"f": Upload("a", b"1")})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Path("missing.png"), 'cannot read "missing.png" to upload it: No such file'),
        (lambda: Path("."), "Is a directory"),
        (lambda: b"content", "give a pathlib.Path or a crawler.Upload"),
        (lambda: Upload(b"content", "a.txt"), "a name and then bytes or text"),
        (lambda: Upload("", b""), "a name and then bytes or text"),
        (lambda: Upload("a", b"", "text/csv\r\nX: y"), 'must be like "text/csv"'),
    ],
)
def test_a_file_that_cannot_be_sent_says_why(make, message):
    with pytest.raises(CrawleryError, match=message):
        uploaded(make())


def test_files_that_add_up_to_more_than_the_limit_fail_their_page(tmp_path):
    (tmp_path / "half").write_bytes(bytes(600_000))
    spider = tmp_path / "shop.py"
    spider.write_text(
        "from pathlib import Path\n"
        "def parse(page): yield page.submit('form', {'files': [Path(__file__).with_name('half')] * 2})"
    )
    (error,) = run(spider, {"https://example.com/": FORM}, max_body_mb=1).failed.values()
    assert isinstance(error, PageError) and error.reason == "too_large" and "--max-body-mb" in error.detail
