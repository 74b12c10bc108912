"""Finding the links that led to the healthy run's pages."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawler.features.learning.search.candidates import evenly_sampled
from crawler.features.learning.search.pager import link_selectors, next_links
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import Selectors

# Pages are added and removed, so a selector need not find every old link, nor only old links.
MIN_RECALL, _MIN_PRECISION = 0.7, 0.6


@dataclass(frozen=True)
class LinkExample:
    # A new page, or a row of one.
    scope: Scope
    # Where the links led from it before.
    urls: frozenset[str]


def urls_of(scope: Scope, css: str) -> set[str]:
    return {link.url for link in scope.element.links(css)}


def recall(examples: Sequence[LinkExample], css: str) -> float:
    found = sum(len(urls_of(one.scope, css) & one.urls) for one in examples)
    return found / sum(len(one.urls) for one in examples)


def find_links(examples: Sequence[LinkExample], known: set[str], hints: frozenset[str]) -> str | None:
    """`known` has every URL of the healthy run that such a link may lead to."""
    costs: dict[str, float] = {}
    for example in evenly_sampled(list(examples), 3):
        scope = example.scope
        nexts = (
            {node.mem_id for node in next_links(scope)} if len(example.urls) == 1 and not scope.row else set()
        )
        for url in evenly_sampled(sorted(example.urls), 3):
            links = [node for node, name in scope.attribute_holders(url) if name == "href"]
            # The link with the next page's number leads to the same place, but only from this page.
            for link in [one for one in links if one.mem_id in nexts] or links:
                costs |= (
                    link_selectors(scope, link, hints) if nexts else Selectors(scope, hints, True).of(link)
                )

    def rank(css: str) -> tuple[float, float]:
        found = [url for one in examples for url in urls_of(one.scope, css)]
        precision = sum(url in known for url in found) / max(len(found), 1)
        share = recall(examples, css)
        is_enough = share >= MIN_RECALL and precision >= _MIN_PRECISION
        return (share + precision if is_enough else 0), -costs[css]

    best = max(costs, key=rank, default=None)
    return best if best and rank(best)[0] else None
