import os
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler.errors import UsageError
from crawler.export import export, export_run
from crawler.store.snapshots import snapshot
from crawler.store.store import Store
from tests.support.stores import captured


def export_archive(target, *commits):
    with Store.open("results.db", create=True) as store:
        store.begin_run("shop", 1, "run")
        store.write("run", commits)
        with snapshot(store, "run") as run:
            (written,) = export_run(target, run, None, pytest.fail)
            return written.count, written.noun


@pytest.mark.parametrize(("target", "start"), [("out.warc", b"WARC/1.1"), ("out.warc.gz", b"\x1f\x8b")])
def test_a_response_comes_with_its_request_and_a_rendered_page_is_a_resource(target, start):
    rendered = captured(2, b"rendered", rendered=True, media_type="text/html")
    assert export_archive(target, captured(1, b"fetched"), rendered) == (2, "response")

    assert Path(target).read_bytes().startswith(start)
    with open(target, "rb") as file:
        records = [(record.rec_type, record.content_stream().read()) for record in ArchiveIterator(file)]
    assert records[0][0] == "warcinfo"
    assert records[1:] == [("response", b"fetched"), ("request", b""), ("resource", b"rendered")]


def test_a_rendered_page_names_its_charset():
    headers = [["Content-Type", "text/html; charset=utf-8"]]
    body = '<meta charset="gbk">中文'.encode()
    export_archive("out.warc", captured(1, body, rendered=True, media_type="text/html", headers=headers))
    with open("out.warc", "rb") as file:
        types = {record.rec_type: record.content_type for record in ArchiveIterator(file)}
    assert types["resource"] == "text/html; charset=utf-8"


def test_a_header_keeps_the_servers_own_bytes():
    export_archive("out.warc", captured(1, b"", headers=[["X-Town", "K\xf6ln"]]))
    assert b"\r\nX-Town: K\xf6ln\r\n" in Path("out.warc").read_bytes()


def test_secret_headers_are_left_out_and_the_length_fits_the_decompressed_body():
    headers = [["X-Api-Key", "hunter2"], ["Content-Encoding", "gzip"], ["Content-Length", "99"], ["Age", "1"]]
    export_archive("out.warc", captured(1, b"body", headers=headers))
    assert b"HTTP/1.1 200 OK\r\nAge: 1\r\nContent-Length: 4\r\n\r\nbody" in Path("out.warc").read_bytes()


def test_a_reader_that_leaves_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    os.symlink(f"/dev/fd/{writer}", "pipe.warc")
    try:
        assert export_archive("pipe.warc", captured(1, b"body")) == (0, "response")
    finally:
        os.close(writer)


def test_rows_cannot_be_exported_as_warc():
    with pytest.raises(UsageError, match="would hold responses"):
        export("out.warc.gz", lambda: ["{}"])
