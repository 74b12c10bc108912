"""The manual agrees with the code."""

import re
import subprocess
import sys

import pytest

from crawler.cli.group import app
from crawler.reasons import Reason
from tests.support.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_reference_is_what_the_commands_declare():
    written = subprocess.check_output([sys.executable, ROOT / "docs" / "write_reference.py"], text=True)
    assert (ROOT / "docs" / "reference.md").read_text() == written, "run: make reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_in_the_manual_has_the_flags_that_it_is_given():
    commands = app.commands
    shown = [
        line
        for page in PAGES
        for line in re.findall(r"(?:^|^\$ |`)crawlery ([a-z]+)([^`#|&\n]*)", page.read_text(), re.M)
    ]
    assert len(shown) > 50
    for name, rest in shown:
        known = {
            flag for parameter in commands[name].params for flag in parameter.opts + parameter.secondary_opts
        }
        assert set(re.findall(r" (--[a-z0-9-]+)", rest)) <= known | {"--help", "--help-all"}, (
            f"crawlery {name}{rest}"
        )


def test_every_reason_that_a_user_can_see_is_explained():
    # A worker that has lost its lease cannot commit, so this reason never reaches a record.
    reasons = set(Reason) - {Reason.LEASE_LOST}
    explained = re.findall(r"`(\w+)`", (ROOT / "docs" / "limits.md").read_text().partition("## Reasons")[2])
    assert reasons - set(explained) == set()


def test_the_readme_lists_every_page_of_the_manual():
    listed = re.findall(r"^\| \[.+?\]\(docs/(.+?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))
