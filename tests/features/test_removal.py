"""Each feature can be removed by deleting its folder, its line in the list, and its own commands."""

import re
import shutil

import pytest

from crawler.feature_list import FEATURES
from tests.support.commands import ROOT

OWN_COMMANDS = {"archive": ["reparse"], "health": ["accept"], "learning": ["learn", "mend"]}


def remove_lines(file, pattern):
    file.write_text(re.sub(rf"(?m)^.*{pattern}.*\n", "", file.read_text()))


def test_the_list_names_every_folder():
    folders = (ROOT / "crawler" / "features").glob("*/__init__.py")
    assert sorted(FEATURES) == sorted(path.parent.name for path in folders)


@pytest.mark.long
@pytest.mark.parametrize("feature", FEATURES)
def test_without_a_feature_the_sample_site_is_still_crawled(shell, tmp_path, feature):
    source = tmp_path / "source"
    for package in ("crawler", "tasks"):
        shutil.copytree(ROOT / package, source / package)
    package = source / "crawler"
    shutil.rmtree(package / "features" / feature)
    remove_lines(package / "feature_list.py", f'"{feature}",')
    for command in OWN_COMMANDS.get(feature, ()):
        for layer in ("cli", "service"):
            (package / layer / "commands" / f"{command}.py").unlink()
    shell.environment["PYTHONPATH"] = str(source)
    (package / "version.py").write_text('VERSION = "copy"')
    assert shell.run("--version").stdout == "crawlery copy\n"

    shell.run("demo", "--workers", 1, "-o", "pages.jsonl")
    assert len({item["url"] for item in shell.read_items("pages.jsonl")}) == 41
