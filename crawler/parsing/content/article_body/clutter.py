"""What sites call the parts around an article, in a class, an id or a heading."""

import re
from collections.abc import Container
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.parsing.content.article_body.passages import Passage
from crawler.parsing.html import nodes

# These overrule trafilatura. The doubtful names only keep a passage that it has left out from coming back.
_SURE = (
    "comment|kommentar|respond|related|recommend|promo|newsletter|subscri|paywall|consent|breadcrumb"
    "|copyright|credit|read-?more|sharing|share-|author-?(bio|box)|advert"
)
SURE_NAMES = re.compile(_SURE)
_DOUBTFUL = (
    rf"{_SURE}|share|social|sidebar|(?<![a-z])(ads?|tags?|meta|more|bio|toc)(?![a-z])|author|byline|footer"
    "|cookie|popular|caption|modal|banner"
)
# The lead of an article is often called its teaser too.
NAMES_BEFORE_THE_TEXT = re.compile(_DOUBTFUL)
NAMES = re.compile(f"{_DOUBTFUL}|teaser|widget")
# These are parts of the article, even in an <aside>.
_OWN_NAMES = re.compile("admonition|callout|footnote")
_TAGS = frozenset({"aside", "footer", "form", "figcaption"})
LEVELS_SEARCHED = 12

# The words that introduce links to other articles.
FURTHER_READING = re.compile(
    r"\b(related|more|also|popular|recommended|trending|latest|share|follow|mehr|auch|weitere?|weiterlesen"
    r"|ähnliche|teilen|aussi|lire|también|lea|relacionad[oa]s?|más|anche|correlati|também|leia|ook|także|также)\b",
    re.IGNORECASE,
)


def is_named(passage: Passage, names: re.Pattern[str], article: Container[int]) -> bool:
    """Whether an element around it has such a name. Those whose ids are in `article` do not count."""
    for node in (passage.block, *islice(nodes.ancestors(passage.block), LEVELS_SEARCHED)):
        if node.mem_id in article:
            return False
        if (node.tag in _TAGS and names is not SURE_NAMES) or names.search(_names_of(node)):
            return True
    return False


def is_note(passage: Passage) -> bool:
    around = (passage.block, *islice(nodes.ancestors(passage.block), 3))
    return any(_OWN_NAMES.search(_names_of(node)) for node in around)


def _names_of(node: LexborNode) -> str:
    """The id of a heading or a section is often made from its words."""
    attributes = node.attrs
    return f"{attributes.sget('class')} {attributes.sget('id') if node.tag == 'div' else ''}".lower()


def points_elsewhere(passage: Passage) -> bool:
    """Whether it is a line such as "Read more: " and a link."""
    if not passage.is_mostly_links:
        return False
    words, colon, _ = passage.text[:30].partition(":")
    return bool(colon and FURTHER_READING.search(words))
