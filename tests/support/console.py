"""Someone who uses the console in Chromium.

With CONSOLE_SCREENSHOTS=FOLDER, each screen that a test checks is saved there in both themes and widths.
"""

import os
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need, need_file

AXE = Path(__file__).parents[2] / "build/node/node_modules/axe-core/axe.min.js"
WIDTHS = {"desktop": 1280, "phone": 375}
_SERIOUS_FAULTS = """async () => {
    const {violations} = await axe.run({iframes: false, resultTypes: ["violations"]});
    return violations.filter(one => ["serious", "critical"].includes(one.impact))
        .map(one => [one.id, one.nodes[0].html.slice(0, 200), one.nodes[0].failureSummary]);
}"""
# A busy machine may take this long to crawl a small site.
expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=need("chromium"), args=flags)


@contextmanager
def visiting(browser, server, key=None):
    """A `key` of "" does not sign in. No error may be logged, and nothing may load from another host."""
    with browser.new_context(base_url=server.origin, timezone_id="Europe/Lisbon") as context:
        visitor, requested = Visitor(context.new_page()), []
        context.on("request", lambda request: requested.append(request.url))
        if key != "":
            visitor.open(f"/sign-in?key={key or server.key}")
        yield visitor
    foreign = [url for url in requested if not url.startswith((f"{server.origin}/", "data:"))]
    assert not (visitor.log or foreign), (visitor.log, foreign)


class Visitor:
    def __init__(self, page):
        self.page, self.log, self.main = page, [], page.locator("main")
        page.set_default_timeout(90_000)
        page.on("console", lambda one: one.type in ("error", "warning") and self.log.append(one.text))
        page.on("pageerror", lambda error: self.log.append(str(error)))
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.log.append(f"a script has shown {dialog.message}")
        self.asked = dialog.message
        dialog.accept()

    def open(self, path):
        self.page.goto(path)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def submit(self, name):
        """Press a button that leads to another page."""
        with self.page.expect_navigation():
            self.press(name)

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()

    def unfold(self, name):
        self.page.locator("summary", has_text=name).first.click()

    def choose(self, job):
        self.page.get_by_role("radio", name=job).check()

    def fill(self, **fields):
        for name, value in fields.items():
            field = self.page.locator(f"[name={name}]:not([type=hidden])").first
            is_list = field.evaluate("field => field.localName") == "select"
            field.select_option(str(value)) if is_list else field.fill(str(value))

    def sees(self, *texts, within="main"):
        for text in texts:
            expect(self.page.locator(within).first).to_contain_text(text, use_inner_text=True)

    def rows(self, within="main"):
        return self.page.locator(f"{within} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
        )

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=name, exact=True).click()
        return download.value.path().read_bytes()

    def check(self, screen):
        """The screen has no serious fault of accessibility, and fits a phone."""
        page, folder = self.page, os.environ.get("CONSOLE_SCREENSHOTS")
        expect(page.locator(".loading")).to_have_count(0)
        if not page.evaluate("'axe' in window"):
            page.evaluate(need_file(AXE).read_text())
        looks = product(WIDTHS, ("dark", "light")) if folder else [("phone", "dark"), ("desktop", "light")]
        for width, theme in looks:
            page.set_viewport_size({"width": WIDTHS[width], "height": 800})
            page.emulate_media(color_scheme=theme)
            if folder:
                page.screenshot(
                    path=f"{folder}/{screen}-{width}-{theme}.png", full_page=True, caret="initial"
                )
            assert not (faults := page.evaluate(_SERIOUS_FAULTS)), (screen, width, theme, faults)
            assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[width], (screen, width)
        page.set_viewport_size({"width": WIDTHS["desktop"], "height": 800})
