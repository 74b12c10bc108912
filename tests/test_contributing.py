"""The worked examples of docs/contributing.md, applied to a copy of the source."""

import re
import shutil

import pytest

from tests.support.commands import ROOT
from tests.support.server import html, links

GUIDE = (ROOT / "docs" / "contributing.md").read_text()


@pytest.fixture
def changed_shell(shell, tmp_path):
    """A terminal whose `crawlery` has the guide's new file, and the lines that its diffs add."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "crawler", copy / "crawler")
    for name, text in re.findall(r"```python\n# (crawler/\S+)\n(.*?)```", GUIDE, re.S):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text(text)
    for name, diff in re.findall(r"```diff\n--- \S+\n\+\+\+ b/(\S+)\n(.*?)```", GUIDE, re.S):
        source = (copy / name).read_text()
        for added, following in re.findall(r"((?:^\+.*\n)+) (.*\n)", diff, re.M):
            assert source.count(following) == 1, following
            source = source.replace(following, re.sub(r"(?m)^\+", "", added) + following)
        (copy / name).write_text(source)
    shell.environment["PYTHONPATH"] = str(copy)
    return shell


def test_the_new_option_format_and_feature_work_in_a_crawl(changed_shell, serve):
    site = serve({"/": html("home", links("/a/b", "/a/b/c")), "*": html("inner")})
    done = changed_shell.run(
        "run", site.url(), "--serial", "--rate", 0, "--max-path-segments", 2, "-o", "items.tsv"
    )
    assert re.search(r"Words: [1-9]", done.stderr)
    rows = [line.split("\t")[:3] for line in (changed_shell.folder / "items.tsv").read_text().splitlines()]
    assert rows == [
        ["url", "status", "title"],
        [site.url(), "200", "home"],
        [site.url("/a/b"), "200", "inner"],
    ]
