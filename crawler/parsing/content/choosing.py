"""A page's main content: its region or, on an article, only the article's body."""

from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parsing.content.article_body.cutting import cut_to_article
from crawler.parsing.content.main_region import main_region
from crawler.parsing.content.markdown.conversion import require_converter
from crawler.parsing.content.metadata import Metadata
from crawler.parsing.content.page_kinds import Claim, claim_of
from crawler.parsing.tree import Tree


class Content(NamedTuple):
    # A copy, so the page's own tree stays whole.
    region: LexborNode | None
    claim: Claim | None = None
    is_article: bool = False


def choose_content(tree: Tree, metadata: Metadata) -> Content:
    require_converter("Finding a page's main content")
    if (region := main_region(tree)) is None:
        return Content(None)
    claim = claim_of(tree, metadata, region)
    return Content(region, claim, bool(claim and cut_to_article(region, claim)))
