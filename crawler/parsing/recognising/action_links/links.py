"""Judging each link of a page by its URL, its text, its attributes and the page's other links.

A word alone is not enough, since an article may be about deleting things or logging out.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawler.model.urls import origin_of
from crawler.parsing.links.anchors import link_target
from crawler.parsing.links.route_links import link_route
from crawler.parsing.page import Page
from crawler.parsing.recognising.action_links.urls import UrlSigns, read_url
from crawler.parsing.recognising.action_links.words import (
    Verb,
    command_in,
    describes,
    only_reads,
    verb_at_either_end,
    words_of,
)
from crawler.reasons import Reason

_REASONS = {Verb.LOGS_OUT: Reason.LOGS_OUT, Verb.CHANGES: Reason.CHANGES_SITE}
# With these, a script sends the link with another method than GET, or asks the user first.
_METHOD_ATTRIBUTES = ("data-method", "data-turbo-method", "data-http-method", "method")
_ACTION_ATTRIBUTES = re.compile(r"(data-)?hx-(post|put|patch|delete|confirm)|data-(turbo-)?confirm|data-post")
_ASKS_FIRST = re.compile(r"\bconfirm\w*\s*\(")
_CROSSES = frozenset("✕✖✗✘×❌")
_ICON_NAMES = re.compile(r"(?<![a-z])(?:(log-?out|sign-?out)|delete|trash|remove)", re.IGNORECASE)
# A user's name often follows, as in "Log out (ann)".
_REMARK = re.compile(r"[(\[（][^)\]）]*[)\]）]")
_LONGEST_LABEL = 200
# An application that is mounted at /wiki or /docs logs out here. An article would have a capital or a hyphen.
_MOUNTED_LOGOUT = re.compile(r"[^/]+//[^/]+/[^/]+/(log|sign)_?(out|off)/?")
# A token that this share of a page's links carry is the session's own, which the site puts on every link.
_SHARE_OF_SESSION_TOKEN, _FEWEST_WITH_SESSION_TOKEN = 0.8, 5


@dataclass(frozen=True, slots=True)
class _Link:
    url: str
    signs: UrlSigns
    # The words of its text or, if it has none, of its title or its picture.
    words: list[str]
    # The command that its text, its labels or its icon give.
    verb: Verb
    is_scripted_action: bool
    is_nofollow: bool
    # Its text as it is written, with its capitals.
    text: str = ""


def judge_links(page: Page) -> dict[str, Reason | None]:
    """For the URL of each <a> and <area>: whether it logs out, changes something, or neither."""
    if not page.is_html:
        return {}
    links = [link for node in page.tree.css("a, area") if (link := _read_link(node, page))]
    neighbours = _Neighbours(links, page.url)
    # In Rails, the link that deletes a thing has the same URL as the one that shows it, and another method.
    shown = {link.url for link in links if link.words and not link.is_scripted_action}
    verbs: dict[str, Verb] = {}
    for link in links:
        if link.is_scripted_action and link.url in shown:
            continue
        verbs[link.url] = max(_judge(link, neighbours), verbs.get(link.url, Verb.NONE))
    return {url: _REASONS.get(verb) for url, verb in verbs.items()}


def judge_url(url: str, page_url: str) -> Reason | None:
    """The reason for a URL that no link describes, as in a sitemap, a refresh or JSON."""
    link = _Link(url, read_url(url), [], Verb.NONE, is_scripted_action=False, is_nofollow=False)
    return _REASONS.get(_judge(link, _Neighbours([], page_url)))


def command_of_url(url: str) -> Reason | None:
    """Like `judge_url`, but only by the words in the URL."""
    return _REASONS.get(read_url(url).verb)


class _Neighbours:
    """What a page's links show when they are taken together."""

    def __init__(self, links: list[_Link], page_url: str) -> None:
        # Links whose texts begin alike count once, or a long table of one action would outweigh the rest.
        own_site = {
            tuple(link.words[:1]): link.signs for link in links if origin_of(link.url) == origin_of(page_url)
        }
        carriers = Counter(token for signs in own_site.values() for token in signs.csrf_tokens)
        fewest = max(_FEWEST_WITH_SESSION_TOKEN, _SHARE_OF_SESSION_TOKEN * len(own_site))
        self.session_tokens = {token for token, count in carriers.items() if count >= fewest}
        self.session_tokens |= read_url(page_url).csrf_tokens
        self.texts = {tuple(link.words) for link in links}
        # The shapes of the URLs that have a title as their text, and so are probably articles.
        self.titled_shapes = {link.signs.shape for link in links if link.words and not link.verb}
        self.urls_by_text: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        self.texts_by_shape: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
        for link in links:
            self.urls_by_text[tuple(link.words)].add(link.url)
            self.texts_by_shape[link.signs.shape].add(tuple(link.words))

    def is_on_each_row(self, link: _Link) -> bool:
        """Whether its text is repeated for other URLs, or names another link, as "Delete Q3 report" may."""
        # Two things in a list may have the same title, as two issues called "Update dependencies" do.
        is_among_titles = not link.verb and len(self.texts_by_shape.get(link.signs.shape, ())) > 1
        is_repeated = len(self.urls_by_text.get(tuple(link.words), ())) > 1 and not is_among_titles
        return is_repeated or (len(link.words) > 1 and tuple(link.words[1:]) in self.texts)


def _judge(link: _Link, neighbours: _Neighbours) -> Verb:
    signs = link.signs
    text_verb = _verb_of_text(link, neighbours)
    # A title describes the page behind it, so a verb in the URL is only that page's subject.
    is_described = describes(link.words) and not (text_verb or signs.has_id or "?" in link.url)
    # The same holds for a static page whose link is no command, as "os.remove" for /os/remove.html.
    if signs.is_static and signs.verb == Verb.CHANGES and link.words and not (link.verb or signs.has_id):
        is_described, text_verb = True, Verb.NONE
    url_verb = Verb.NONE if is_described and signs.verb == Verb.CHANGES else signs.verb
    verb = max(url_verb, text_verb)
    if verb > Verb.MAY_CHANGE:
        return verb
    if link.is_scripted_action:
        return Verb.CHANGES
    if signs.csrf_tokens - neighbours.session_tokens and (verb or not _only_reads(link)):
        return Verb.CHANGES
    if signs.other_tokens and (verb or link.is_nofollow) and not _only_reads(link):
        return Verb.CHANGES
    # A wiki locks a page against other editors when its edit view is opened.
    if link.is_nofollow and (signs.opens_editor or verb):
        return Verb.CHANGES
    # A verb that may also name a page needs a second sign: an id, a repeat on each row, or the same verb in
    # both the URL and the text.
    is_named_twice = signs.has_id and text_verb and (url_verb or neighbours.is_on_each_row(link))
    repeats_url = url_verb and text_verb and signs.final_verb in link.words
    return Verb.CHANGES if (url_verb and signs.is_aimed) or is_named_twice or repeats_url else Verb.NONE


def _verb_of_text(link: _Link, neighbours: _Neighbours) -> Verb:
    """The command in the link's text, unless that text is the title of the page behind it."""
    signs, verb = link.signs, link.verb
    # A text that is spelt just like the URL's segment names a tag or an article, and is no logout.
    if verb == Verb.LOGS_OUT and _MOUNTED_LOGOUT.fullmatch(link.url) and f"/{link.text}" not in link.url:
        return verb
    if signs.is_article or "".join(link.words) in signs.subjects:
        return Verb.NONE
    if not verb and len(link.words) <= 6:
        loose_verb = verb_at_either_end(link.words)
        is_command = (
            loose_verb == Verb.LOGS_OUT or loose_verb == signs.verb or neighbours.is_on_each_row(link)
        )
        verb = loose_verb if is_command else Verb.NONE
        return Verb.NONE if signs.has_id and not signs.verb and verb == Verb.LOGS_OUT else verb
    is_one_of_many_titles = signs.shape in neighbours.titled_shapes and not neighbours.is_on_each_row(link)
    return Verb.NONE if is_one_of_many_titles and verb != Verb.LOGS_OUT else verb


def _only_reads(link: _Link) -> bool:
    return link.signs.only_reads or only_reads(link.words)


def _url_of(node: LexborNode, page: Page) -> str | None:
    href = link_target(node)
    url = None if href is None else page.resolve(href)
    return url + link_route(href, page.tree) if url and href and page.is_rendered and "#" in href else url


def _read_link(node: LexborNode, page: Page) -> _Link | None:
    url = _url_of(node, page)
    # Such a link is only a handle for a script, and its attributes say nothing about the page itself.
    if not url or url == page.url:
        return None
    attributes = {name: value or "" for name, value in node.attributes.items()}
    text = node.text(separator=" ").strip()[:_LONGEST_LABEL]
    parts = [node, *node.css("img, i, span, svg, use")[:5]]
    labels = [part.attrs.sget(name) for part in parts for name in ("aria-label", "title", "alt")]
    phrases = [
        words for label in (text, *labels) if (words := words_of(_REMARK.sub("", label[:_LONGEST_LABEL])))
    ]
    verb = max(map(command_in, phrases)) if phrases else _verb_of_icon(text, parts)
    return _Link(
        url,
        read_url(url),
        phrases[0] if phrases else [],
        verb,
        _is_scripted_action(attributes),
        "nofollow" in attributes.get("rel", "").lower().split(),
        text,
    )


def _verb_of_icon(text: str, parts: list[LexborNode]) -> Verb:
    names = " ".join(part.attrs.sget(name).rpartition("/")[2] for part in parts for name in ("class", "src"))
    if icon := _ICON_NAMES.search(names):
        return Verb.LOGS_OUT if icon[1] else Verb.CHANGES
    # A cross also closes a box, or takes a filter off a search.
    return Verb.CHANGES if "🗑" in text else Verb.MAY_CHANGE if text in _CROSSES else Verb.NONE


def _is_scripted_action(attributes: dict[str, str]) -> bool:
    methods = {attributes.get(name, "").strip().lower() for name in _METHOD_ATTRIBUTES}
    return bool(
        methods & {"post", "put", "patch", "delete"}
        or any(map(_ACTION_ATTRIBUTES.fullmatch, attributes))
        or _ASKS_FIRST.search(attributes.get("onclick", ""))
    )
