"""Deciding whether a page is one article, and taking each field from the surest source that has it."""

from collections.abc import Callable
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

from crawler.parsing.content.choosing import choose_content
from crawler.parsing.content.main_region import prose_length
from crawler.parsing.content.markdown.conversion import Form, convert
from crawler.parsing.content.metadata import Metadata
from crawler.parsing.content.page_kinds import ARTICLE_TYPES, Claim, declared_types
from crawler.parsing.html import nodes
from crawler.parsing.subjects.article import bylines
from crawler.parsing.subjects.records import Article
from crawler.parsing.subjects.things import first, subjects_of
from crawler.parsing.subjects.titles import (
    likeness,
    things_named_like,
    title_node,
    titles_of,
    without_site_name,
)
from crawler.parsing.tree import Tree
from crawler.parsing.values.page_locale import PageLocale

_POSTS = ":is(article, .hentry, .h-entry, .post)"
_SHARE_OF_AN_INDEX, _SHORTEST_SENTENCE = 0.6, 10


def read_article(
    tree: Tree,
    metadata: Metadata,
    locale: PageLocale,
    url: str,
    resolve: Callable[[str], str | None],
    form: Form,
) -> Article | None:
    candidates = subjects_of(tree, metadata, ARTICLE_TYPES)
    heading = title_node(tree, metadata, candidates[0].text("headline") if len(candidates) == 1 else None)
    titles = titles_of(heading, metadata)
    things = things_named_like(candidates, titles, "headline", "name")
    headline = first([*(one.text("headline", "name") for one in things), metadata.opengraph.get("title")])
    if not (title := _title(heading, headline, titles)) or (candidates and not things):
        return None
    if not things and "Product" in declared_types(tree, metadata):
        return None
    region, claim, is_one_text = choose_content(tree, metadata)
    is_named_after_it = bool(things) and likeness(headline, without_site_name(metadata.title)) > 0.6
    own_links = (None, url, metadata.canonical)
    if not (region and claim) or (
        not is_named_after_it and _is_index(tree, lambda href: resolve(href) in own_links)
    ):
        return None

    # A heading that leads elsewhere is the site's name, or belongs to a post that is only quoted here.
    link = heading.css_first("a[href]") if heading and not things else None
    if (
        link
        and link.text(strip=True) == titles[0].strip()
        and resolve(link.attrs.sget("href")) not in own_links
    ):
        return None

    author = bylines.declared_authors(things, of_organisations=False) or bylines.marked_authors(tree)
    date = bylines.stated_date(tree, things, heading, locale)
    has_stated_date, is_declared = bool(date), claim is Claim.DECLARED
    is_dated_post = has_stated_date and claim is Claim.HINTED and heading is not None and _has_text(region)
    if not is_declared and (urlsplit(url)[2:4] == ("/", "") or not (is_one_text or is_dated_post)):
        return None
    if not (author and date):
        found_author, found_date = bylines.searched_byline(tree, url, locale.fetched_at)
        author = author or found_author or bylines.declared_authors(things, of_organisations=True)
        date = date or found_date
    # Nearly every page has some date, such as that of its last edit.
    has_byline = has_stated_date or (date and author) or (claim is Claim.HINTED and (date or author))
    if not (is_declared or has_byline):
        return None
    image = first(
        [*(text for one in things for text in one.texts("image", "url")), metadata.opengraph.get("image")]
    )
    return Article(
        url=url,
        title=title,
        author=author,
        date=date,
        language=metadata.language,
        description=first([metadata.description, metadata.opengraph.get("description")]),
        image=resolve(image) if image else None,
        content=convert(region, resolve, form),
    )


def _title(heading: LexborNode | None, headline: str | None, titles: list[str]) -> str | None:
    """A heading may also hold a kicker or a date, and the structured headline the site's name."""
    if not heading:
        return headline or first(titles)
    shown = titles[0]
    return headline if headline and shown.endswith(headline) and len(headline) * 2 > len(shown) else shown


def _is_index(tree: Tree, is_own_link: Callable[[str], bool]) -> bool:
    """Whether most of the prose is in posts whose headings lead elsewhere, as on the front page of a blog."""
    lengths = []
    for post in nodes.outermost(tree.css(_POSTS)):
        top = post.css_first(":is(h1, h2, h3)")
        link = top and (
            top.css_first("a[href]") or (top.parent if top.parent and top.parent.tag == "a" else None)
        )
        if link and not is_own_link(link.attrs.sget("href")):
            lengths.append(_paragraph_length(post))
    return sum(lengths) > _paragraph_length(tree.body) * _SHARE_OF_AN_INDEX


def _has_text(region: LexborNode) -> bool:
    """A list of the posts of one tag or year has dates too, but nothing else besides its links."""
    return any(prose_length(one) > _SHORTEST_SENTENCE for one in region.css(":is(p, pre, blockquote, .line)"))


def _paragraph_length(node: LexborNode | None) -> int:
    return sum(len(one.text(strip=True)) for one in node.css("p")) if node else 0
