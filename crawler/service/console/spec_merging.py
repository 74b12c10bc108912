"""Adding picked fields to a spec that exists already, and leaving the rest of it as it is."""

import json
from collections.abc import MutableMapping
from dataclasses import replace
from typing import Any

import tomlkit

from crawler.errors import CrawleryError
from crawler.model.request import Request
from crawler.service.commands.learn import LearnedSpec
from crawler.service.single_page import PageLoader
from crawler.spiders.loading import spec_spider
from crawler.spiders.spec.page_types import SpecSpider


def page_type_for(spec: SpecSpider, *, is_entry: bool) -> str | None:
    """The type that gives the items of the first page, or else of the pages that it leads to."""
    first, *others = spec.page_types
    found = [name for name in (others if is_entry else [first]) if spec.page_types[name].fields]
    return found[0] if len(found) == 1 else None


def merged(
    spec: SpecSpider, page_type: str, learned: LearnedSpec, loader: PageLoader, url: str
) -> LearnedSpec | None:
    """None if the fields would not give the picked values there, as when the spec has other rows."""
    document: MutableMapping[str, Any] = tomlkit.parse(spec.source.text)
    new: MutableMapping[str, Any] = tomlkit.parse(learned.text)
    *_, new_type = new["pages"].values()
    for name, field in new_type["fields"].items():
        document["pages"][page_type]["fields"][name] = field
    if "options" in new:
        document.setdefault("options", {}).update(new["options"])
    spider = spec_spider(spec.source.name, text := tomlkit.dumps(document))

    def items_at(url: str) -> list[dict[str, object]]:
        request = Request.restore(url, {"parser": spec.parser_of(page_type)})
        return list(map(json.loads, spider.parse(request, loader.load(url)).items))

    try:
        items, checked = items_at(url), {other: items_at(other) for other in learned.checked}
    except CrawleryError:
        return None
    picked = [{name: item[name] for name in new_type["fields"]} for item in items]
    return replace(learned, text=text, items=items, checked=checked) if picked == learned.items else None
