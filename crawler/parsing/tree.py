"""A parsed page, which can say cheaply whether it has certain rare tags, and lists its meta tags."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.tag_scan import notable_tags


class Anchors(NamedTuple):
    """A page's links and frames, as they were resolved for this URL and encoding."""

    url: str
    encoding: str
    # One for each element, and without what follows its "#".
    hrefs: list[str]
    # By href, for the valid ones.
    targets: dict[str, str]


class LinkRule(NamedTuple):
    """What an element's `rel` and `referrerpolicy` say, in lower case, about the URL that it names."""

    tag: str | None
    href: str | None
    kinds: list[str]
    referrer_policy: str


class Tree(LexborHTMLParser):
    # These are cached by hand, because in Python 3.11 cached_property holds one lock for all instances.
    rare_tags: list[bytes] | None = None
    _metas: list[dict[str, str | None]] | None = None
    # These two are set by anchors.py. Nothing here may hold a node, which holds its tree in turn. Such a
    # cycle would keep every page's tree in memory until the next full garbage collection.
    anchors: Anchors | None = None
    link_rules: list[LinkRule] | None = None
    # This is set by form_owners.py when a form is first submitted.
    form_positions: list[int | None] | None = None

    def may_have(self, *names: bytes) -> bool:
        """False if the source has none of these tags. Only those in `NotableTags.rare` may be asked for."""
        return not frozenset(names).isdisjoint(self._rare_tags_in_source())

    def metas(self) -> list[dict[str, str | None]]:
        """The attributes of each meta element, in the order of the document."""
        if self._metas is None:
            self._metas = [node.attributes for node in self.head_tags("meta")]
        return self._metas

    def head_tags(self, name: str) -> list[LexborNode]:
        """Every meta or link element. The whole tree is searched only if some are outside the head."""
        nodes = self.in_head(name)
        return self.tags(name) if len(nodes) < self._rare_tags_in_source().count(name.encode()) else nodes

    def in_head(self, name: str) -> list[LexborNode]:
        """The head's children with this tag. This is quicker than a CSS query, which must be compiled."""
        return [node for node in self.head.iter() if node.tag == name] if self.head else []

    def _rare_tags_in_source(self) -> list[bytes]:
        if self.rare_tags is None:
            self.rare_tags = notable_tags(self.raw_html).rare
        return self.rare_tags
