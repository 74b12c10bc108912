"""The signs by which a page is an article, or else a manual, a forum, a listing or a product."""

import re
from enum import Enum, auto

from selectolax.lexbor import LexborNode

from crawler.parsing.content import json_ld
from crawler.parsing.content.metadata import Metadata
from crawler.parsing.tree import Tree

ARTICLE_TYPES = re.compile(r"(?!Tech)\w*Article|(Live)?BlogPosting|Report")
_OTHER_TYPES = re.compile("Product|ProductGroup|CollectionPage|SearchResultsPage|TechArticle|JobPosting")
_OTHER_GENERATORS = re.compile(
    "sphinx|docutils|mkdocs|zensical|docusaurus|docbook|asciidoc|antora|javadoc|rustdoc|doxygen|vitepress|vuepress"
    "|gitbook|mdbook|starlight|texi|wiki|discourse|vbulletin|phpbb|xenforo|mybb|flarum|nodebb",
    re.IGNORECASE,
)
_MANUAL_MARKUP = (
    ":is(h1, h2, h3) > a.headerlink, .sphinxsidebar, .navheader, .mw-parser-output, .markdown-body"
)
_FORUM_MARKUP = (
    "#phpbb, html#XF, html#XenForo, #punviewtopic, #forumposts, .bbp-replies, .postbit, .postbitlegacy"
)
_BUY_MARKUP = (
    ':is(form, button, input):is([action*="cart" i], [action*="basket" i], [name*="add-to-cart"], '
    '[id*="addtocart" i], [id*="add-to-cart"], [id*="add_to_cart"], '
    '[class*="add-to-cart"], [class*="add_to_cart"])'
)
_ARTICLE_MARKUP = '.hentry, .h-entry, .entry-title, .published, article time, [rel="author"], .byline'


class Claim(Enum):
    """How firmly a page says that it is an article."""

    DECLARED = auto()
    # Many sites give the same hints on every page.
    HINTED = auto()
    NONE = auto()


def claim_of(tree: Tree, metadata: Metadata, region: LexborNode) -> Claim | None:
    """None if the markup shows a manual, a wiki, a forum, a listing or a shop."""
    generators = (
        one.get("content") or "" for one in tree.metas() if (one.get("name") or "").lower() == "generator"
    )
    if any(map(_OTHER_GENERATORS.search, generators)) or tree.css_first(_FORUM_MARKUP):
        return None
    types, opengraph = declared_types(tree, metadata), metadata.opengraph
    if not types.isdisjoint(("DiscussionForumPosting", "QAPage")):
        return None
    if "article:published_time" in opengraph or any(map(ARTICLE_TYPES.fullmatch, types)):
        return Claim.DECLARED
    is_other = any(map(_OTHER_TYPES.fullmatch, types)) or opengraph.get("type", "").lower().startswith(
        "product"
    )
    if is_other or tree.css_first(_MANUAL_MARKUP) or region.css_first(_BUY_MARKUP):
        return None
    if region.css_first(_ARTICLE_MARKUP):
        return Claim.HINTED
    if region.css_first("pre"):
        return None
    return Claim.HINTED if opengraph.get("type", "").lower() == "article" else Claim.NONE


def declared_types(tree: Tree, metadata: Metadata) -> set[str]:
    """The schema.org types at the top of the page's JSON-LD and microdata."""
    types = {kind for one in metadata.json_ld for kind in json_ld.types_of(one)}
    for node in tree.css("[itemtype]:not([itemprop])"):
        types |= {kind.rpartition("/")[2] for kind in node.attrs.sget("itemtype").split()}
    return types
