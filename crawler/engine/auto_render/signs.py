"""The signs that a page may need its scripts, and which pages are alike in that."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from crawler.model.request import hash64
from crawler.model.urls import path_of, site_of
from crawler.parsing.page import Page
from crawler.parsing.recognising.script_shells import has_no_content, has_scripts, may_be_filled_by_script
from crawler.spiders.required import fields_of
from crawler.spiders.spider import SpiderOutput


@dataclass(frozen=True)
class Sign:
    """What a page lacked when it was fetched plainly."""

    # Pages of one kind of URL have the same group if they load the same scripts and lack the same.
    group: str
    # Whether it lacked its content. Otherwise the spider found too little in it.
    is_shell: bool
    # A hash of what it did have.
    digest: str
    # It had nothing at all. Such pages look alike whatever their scripts do, so none can speak for another.
    is_blank: bool = False

    def is_changed_in(self, rendered: Page | None, output: SpiderOutput) -> bool:
        """Without a `rendered` page, a script has led elsewhere or the parser has failed."""
        if self.is_shell:
            return not rendered or _digest_of_page(rendered) != self.digest
        return _digest_of_output(output) != self.digest


def kind_of(url: str) -> str:
    """Its site, its first folder and its depth, as in "shop.test/shoes/*/*?"."""
    path, mark, _ = path_of(url).partition("?")
    *folders, _ = path.strip("/").split("/")
    return "/".join([site_of(url), *folders[:1], *"*" * max(1, len(folders))]) + mark


def find_render_sign(page: Page, output: SpiderOutput | None) -> Sign | None:
    """Give the `output` of a spider that looks for particular values, since their absence is a sign too."""
    if not has_scripts(page):
        return None
    if may_be_filled_by_script(page):
        return Sign(_group(page, None), True, _digest_of_page(page), has_no_content(page))
    if output and ((empty := _empty_fields(output.items)) or not output.items):
        return Sign(_group(page, empty), False, _digest_of_output(output))
    return None


def _group(page: Page, empty_fields: list[str] | None) -> str:
    scripts = [script.attrs.sget("src").partition("?")[0] for script in page.tree.css("script")]
    return _hash([kind_of(page.url), scripts, empty_fields])


def _empty_fields(items: Sequence[str]) -> list[str]:
    return sorted({name for item in items for name, is_filled in fields_of(item).items() if not is_filled})


def _digest_of_page(page: Page) -> str:
    return _hash([page.text(), len(page.tree.css("a[href], img"))])


def _digest_of_output(output: SpiderOutput) -> str:
    return _hash([len(output.items), _empty_fields(output.items), len(output.requests) + len(output.urls)])


def _hash(value: object) -> str:
    return str(hash64(json.dumps(value).encode()))
