import pytest

from crawler import testing
from crawler.parsing.recognising.script_shells import is_script_shell

SCRIPT = '<script src="/app.js"></script>'


@pytest.mark.parametrize(
    ("markup", "is_shell"),
    [
        (f'<div id="root"></div><noscript>Turn on JavaScript to use this app.</noscript>{SCRIPT}', True),
        (f"<nav>Home</nav><app-root>Loading…</app-root>{SCRIPT}", True),
        (f"<h1>Blue mug</h1><p>12.50</p>{SCRIPT}", False),
        (f'<div id="ads"></div><p>{"A long text. " * 20}</p>{SCRIPT}', False),
        ('<div id="root"></div><script type="application/ld+json">{}</script>', False),
    ],
)
def test_a_shell_has_a_script_and_an_empty_place_for_its_content(markup, is_shell):
    assert is_script_shell(testing.page(markup)) is is_shell
