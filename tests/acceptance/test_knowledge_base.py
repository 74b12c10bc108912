"""One command turns a site into products, articles or a folder of Markdown."""

import json
import re
import zipfile
from io import BytesIO

import pytest

from tests.support import documents
from tests.support.receivers import SECRET, WebhookReceiver
from tests.support.redesigned_shop import Shop
from tests.support.server import Reply, html


def links(*paths):
    return "".join(f'<a href="{path}"></a>' for path in paths)


def test_documents_are_read_with_their_tables_and_the_others_are_counted(shell, serve):
    with zipfile.ZipFile(bomb := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 3_000_000)
    files = {
        "/a.pdf": documents.pdf(),
        "/a.docx": documents.word(),
        "/a.xlsx": documents.excel(),
        "/a.pptx": documents.powerpoint(),
        "/scan.pdf": documents.pdf(is_scan=True),
        "/old.doc": b"\xd0\xcf\x11\xe0",
        "/cut.pdf": b"%PDF-1.4 cut",
        "/bomb.docx": bomb.getvalue(),
    }
    routes = {path: Reply(body, type="application/octet-stream") for path, body in files.items()}
    site = serve(routes | {"/": html("Home", links(*files) + 'All<p class="body">Part</p>')})
    flags = "--content=markdown", "--content-css=.body", "--documents", "--max-body-mb=2", "--rate=0"
    done = shell.run("run", site.url(), *flags, "-o", "items.jsonl")
    items = {
        item["url"].removeprefix(site.origin): item
        for item in map(json.loads, (shell.folder / "items.jsonl").open())
    }
    assert (items.pop("/")["content"], items.pop("/scan.pdf")["content"]) == ("Part", "")
    assert sorted(items) == ["/a.docx", "/a.pdf", "/a.pptx", "/a.xlsx"]
    for item in items.values():
        assert item["title"] == "Fares"
        assert "| Pier | Fare |\n| --- | --- |\n| North | 4 |" in item["content"]
        assert r"One way is \<b>cheap\</b>" in item["content"]
    assert "2 unread_document" in done.stderr
    assert "2 bad_document" in done.stderr


def test_copies_of_a_canonical_page_give_its_item_and_an_edit_to_it_is_a_change(shell, serve):
    texts, receiver = {"/guide": "Old", "/other": "Its own text"}, WebhookReceiver()

    def page(hit):
        text = texts.get(hit.target, texts["/guide"])
        onward = links("/guide") if "print" in hit.target else ""
        return html(
            "Guide",
            f'<link rel="canonical" href="/guide"><nav>{onward}</nav><p>{text} <a href="#top">Up</a></p>',
        )

    # The copy is fetched first, since only it links to the canonical page.
    site = serve({"/": html("Home", "Home" + links("/guide?print=1", "/other")), "*": page})
    hook = serve({"*": receiver}).url()
    for texts["/guide"] in ("Old", "New"):
        done = shell.run(
            "run",
            site.url(),
            "--name=kb",
            "--content=markdown",
            "--rate=0",
            "-o",
            hook,
            "--webhook-secret",
            SECRET,
        )
        assert sorted(row["url"] for row in receiver.rows.values()) == [
            site.url(),
            site.url("/guide"),
            site.url("/other"),
        ]
        assert "Left out 1 item that another URL gives too" in done.stderr
    assert [(one["change"], one["fields"]) for one in receiver.changes(2)] == [("changed", ["content"])]


def test_chunks_go_into_a_folder_with_an_index_and_a_second_run_rewrites_nothing(shell, serve):
    guide = html(
        "Guide [1]",
        "<main><h1>Guide</h1><p>Start</p><h2>Fares</h2><p>Four</p></main>",
        "Last-Modified: Tue, 05 Mar 2024 10:00:00 GMT",
    )
    site = serve({"/": html("Home", '<p>Welcome <a href="/guide">in</a></p>'), "/guide": guide})
    inodes = []
    for _ in range(2):
        shell.run("run", site.url(), "--chunks=500", "--rate=0", "-o", "kb/llms.txt")
        inodes.append({path: path.stat().st_ino for path in (shell.folder / "kb").glob("*.md")})
    assert inodes[0] == inodes[1]
    index = (shell.folder / "kb/llms.txt").read_text()
    listed = dict(re.findall(r"^- \[(.*)\]\((.*)\)$", index, re.MULTILINE))
    assert (index.splitlines()[0], sorted(listed)) == ("# Home", ["Guide", "Guide / Fares", "Home"])
    text = (shell.folder / "kb" / listed["Guide / Fares"]).read_text()
    assert text.startswith(f'---\nurl: "{site.url("/guide")}"\ntitle: "Guide [1]"\nchunk_id: ')
    assert text.endswith(
        'headings: ["Guide", "Fares"]\nmodified_at: "2024-03-05T10:00:00+00:00"\n---\n\n## Fares\n\nFour'
    )


def test_extract_gives_each_product_of_a_shop_once_with_no_selector(shell, serve):
    shop = Shop(30)
    site = serve({"*": shop})
    items = shell.crawl(site.url(), "--extract", "product", "--rate=0")
    assert sorted((one["name"], one["price"], one["sku"]) for one in items) == sorted(
        (one["name"], one["price"], one["sku"]) for one in shop.products
    )


def test_a_product_under_several_urls_is_one_item_and_another_of_the_same_name_is_a_second(shell, serve):
    offer = '<h1>Blue mug</h1><p class="price">£4.00</p><button>Add to basket</button>'
    copies = links("/all/blue-mug_1/reviews/", "/sale/blue-mug_1/")
    site = serve({"/": html("Shop", links("/all/blue-mug_1/")), "*": html("Blue mug", offer + copies)})
    items = shell.crawl(site.url(), "--extract", "product", "--rate=0")
    assert sorted(one["url"] for one in items) == [
        site.url("/all/blue-mug_1/"),
        site.url("/sale/blue-mug_1/"),
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "--extract=product --content=text",
        "--chunks=500 --content=html",
        "--extract=article --documents",
        "-o llms.txt",
    ],
)
def test_flags_that_cannot_work_together_are_refused_before_any_request(shell, serve, flags):
    site = serve()
    assert (
        flags.split()[0].partition("=")[0].replace("-o", "llms.txt")
        in shell.run("run", site.url(), *flags.split(), code=2).stderr
    )
    assert site.hits == []
