import json
import os
from pathlib import Path

import pytest
import yaml

from crawler.errors import CrawleryError
from crawler.export.folder.pages import MANIFEST
from crawler.model.record import Commit
from tests.support.stores import export_folder, page


def write(folder: Path, *pages: tuple[str | None, str | None], form: str | None = None) -> int:
    items = (json.dumps({"url": url, "content": content}) for url, content in pages)
    return export_folder(folder, page(1, *items), form=form)


def document(id: int, content: str, parent: int | None = 1) -> Commit:
    return page(id, json.dumps({"url": f"https://shop.test/{id}", "content": content}), parent=parent)


def failing(id: int, status: int) -> Commit:
    return page(id, outcome="failed", reason=f"http_{status}", status=status, parent=1)


def contents(folder: Path) -> dict[str, str]:
    return {path.name: content_of(path) for path in folder.iterdir() if path.name != MANIFEST}


def content_of(path: Path) -> str:
    return path.read_text("utf-8-sig").split("\n---\n\n", 1)[-1]


def front_matter(path: Path) -> dict[str, object]:
    return yaml.safe_load(path.read_text().split("\n---\n\n", 1)[0])


def test_names_are_safe_distinct_and_stable(tmp_path: Path) -> None:
    paths = ["a/b", "a/B", "a-b", "a/b/", "a/b?x=1", "%2e%2e%2f%2e%2e/x", "%00%1b[2J%0a", "%E6%9D%B1" * 900]
    pages: list[tuple[str | None, str]] = [(f"https://u:hunter2@a.test/{path}", path) for path in paths]
    pages += [("../../x", "relative"), ("-rf", "dash"), (None, "no url"), ("\ud800", "surrogate")]
    assert write(tmp_path / "one", *pages) == len(pages)
    write(tmp_path / "two", *pages[:0:-1])

    found = contents(tmp_path / "one")
    assert sorted(found.values()) == sorted(content for _, content in pages)
    assert len({name.lower() for name in found}) == len(pages)
    assert all(name[0].isalnum() and name.isprintable() and "hunter2" not in name for name in found)
    assert any(name.startswith("a-test-東東") for name in found)
    assert contents(tmp_path / "two").items() < found.items()


def test_items_that_share_a_url_are_all_kept(tmp_path: Path) -> None:
    assert write(tmp_path, *(("https://a.test/", content) for content in ["a", "b", "b", None])) == 3
    assert sorted(contents(tmp_path).values()) == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("pages", "form", "extension"),
    [
        (["# Title\n\nText", "Short"], None, ".md"),
        (["<article>é</article>", ""], None, ".html"),
        (["Plain", "1 < 2"], None, ".txt"),
        (["# a comment in a listing"], "text", ".txt"),
    ],
)
def test_the_extension_fits_the_content(
    tmp_path: Path, pages: list[str], form: str | None, extension: str
) -> None:
    write(tmp_path, *((f"https://a.test/{n}", text) for n, text in enumerate(pages)), form=form)
    assert {Path(name).suffix for name in contents(tmp_path)} == {extension}
    assert sorted(contents(tmp_path).values()) == sorted(pages)


def test_replacing_removes_old_pages_and_nothing_else(tmp_path: Path) -> None:
    write(tmp_path, ("https://a.test/gone", "gone"), ("https://a.test/kept", "old"))
    (tmp_path / "notes-0123456789ab.md").write_text("mine")
    (tmp_path / "README.md").write_text("readme")
    with (tmp_path / MANIFEST).open("a") as listed:
        listed.write("README.md\n")
    write(tmp_path, ("https://a.test/kept", "new"), ("https://a.test/added", "added"))
    assert sorted(contents(tmp_path).values()) == ["added", "mine", "new", "readme"]


def test_a_file_stays_until_its_page_is_known_to_be_gone_even_if_no_store_remembers_it(
    tmp_path: Path,
) -> None:
    export_folder(
        tmp_path, page(1), document(2, "list"), document(3, "behind the list", 2), document(4, "other")
    )
    for _ in range(10):
        export_folder(tmp_path, page(1), failing(2, 500), document(4, "other"))
    assert sorted(contents(tmp_path).values()) == ["behind the list", "list", "other"]
    export_folder(tmp_path, document(4, "another seed", None))
    assert sorted(contents(tmp_path).values()) == ["another seed", "behind the list", "list"]
    export_folder(tmp_path, page(1), document(2, "list"), failing(4, 404))
    assert list(contents(tmp_path).values()) == ["list"]


def test_only_the_files_that_changed_are_rewritten(tmp_path: Path) -> None:
    export_folder(tmp_path, page(1), document(2, "same"), document(3, "old"))
    before = {path: path.stat().st_ino for path in tmp_path.iterdir()}
    export_folder(tmp_path, page(1), document(2, "same"), document(3, "new"))
    assert [content_of(path) for path, inode in before.items() if path.stat().st_ino != inode] == ["new"]


def test_a_file_in_an_earlier_releases_manifest_is_removed_only_by_a_run_without_failures(
    tmp_path: Path,
) -> None:
    (tmp_path / "a-0123456789ab.txt").write_text("earlier")
    (tmp_path / MANIFEST).write_text("# Crawlery wrote these files.\na-0123456789ab.txt\n[damaged\n[1, 2]\n")
    export_folder(tmp_path, document(1, "home", None), failing(2, 500))
    assert sorted(contents(tmp_path).values()) == ["earlier", "home"]
    export_folder(tmp_path, document(1, "home", None))
    assert list(contents(tmp_path).values()) == ["home"]


def test_someone_elses_file_of_the_same_name_stops_the_export(tmp_path: Path) -> None:
    write(tmp_path, ("https://a.test/", "mine"))
    (tmp_path / MANIFEST).unlink()
    with pytest.raises(CrawleryError, match="no export wrote it"):
        write(tmp_path, ("https://a.test/other", "other"), ("https://a.test/", "new"))
    assert list(contents(tmp_path).values()) == ["mine"]


def test_the_next_export_finishes_an_interrupted_move(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def move_and_stop(source: Path, target: Path) -> None:
        os.replace(source, target)
        raise KeyboardInterrupt

    write(tmp_path, ("https://a.test/1", "first"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move_and_stop)
        write(tmp_path, ("https://a.test/2", "second"), ("https://a.test/3", "second"))
    write(tmp_path, ("https://a.test/4", "third"))
    assert list(contents(tmp_path).values()) == ["third"]


def test_items_without_content_do_not_empty_the_folder(tmp_path: Path) -> None:
    write(tmp_path, ("https://a.test/", "old"))
    with pytest.raises(CrawleryError, match="--content markdown"):
        write(tmp_path, ("https://a.test/", None))
    assert list(contents(tmp_path).values()) == ["old"]


def test_saved_files_alone_make_a_folder(tmp_path: Path) -> None:
    for name in ("ab.png", "cd.png"):
        export_folder(tmp_path / "out", page(1, "{}", files={name: b"x"}))
    assert sorted(os.listdir(tmp_path / "out/files")) == ["ab.png", "cd.png"]


def test_front_matter_has_the_url_and_any_title_as_text(tmp_path: Path) -> None:
    title = 'a: "b"\n---\n#c \x85\u2028\x7f 😀 !!python/object'
    write_items(tmp_path, 0, url="https://me:hunter2@a.test/x", title=title, content="# Text")
    [path] = tmp_path.glob("*.md")
    assert front_matter(path) == {
        "url": "https://a.test/x",
        "title": title,
        "modified_at": "1970-01-01T00:00:00+00:00",
    }


def write_items(folder: Path | str, day: int, **item: str) -> None:
    export_folder(folder, page(1, json.dumps(item), fetched_at=day * 86_400), form="markdown")


def test_the_time_in_the_front_matter_moves_only_when_the_content_changes(tmp_path: Path) -> None:
    days = []
    for day, content, stated in ((5, "one", 2), (6, "one", 6), (7, "two", 2), (9, "three", 8)):
        stated_at = f"1970-01-0{stated + 1}T00:00:00+00:00"
        write_items(tmp_path, day, url="https://a.test/", content=content, modified_at=stated_at)
        days.append(int(front_matter(next(tmp_path.glob("*.md")))["modified_at"][8:10]) - 1)
    assert days == [2, 2, 7, 8]
