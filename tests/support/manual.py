"""The files that the manual prints, so that tests can run them as a reader would."""

import re

from tests.support.commands import ROOT


def printed_file(page, name, comment="#"):
    """The block of code on a page of the manual whose first line is a comment with this name."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"^```\w+\n({comment} {re.escape(name)}\n.*?)^```", text, re.MULTILINE | re.DOTALL)[1]
