"""The referrer policies that a page sets, for itself and for single links."""

from urllib3 import HTTPHeaderDict

from crawler.model.referrer_policy import DEFAULT_POLICY, NO_REFERRER, POLICIES, ReferrerPolicy, header_policy
from crawler.model.urls import resolve
from crawler.parsing.links import base_url, link_target
from crawler.parsing.tree import Tree

# The meta tag also takes the names from before the standard.
_META_POLICIES = POLICIES | {
    "never": NO_REFERRER,
    "none": NO_REFERRER,
    "always": POLICIES["unsafe-url"],
    "default": DEFAULT_POLICY,
    "origin-when-crossorigin": POLICIES["origin-when-cross-origin"],
}
_LINKS_WITH_POLICIES = "[referrerpolicy], [rel~=noreferrer i]"


def mentions_referrer(html: str) -> bool:
    """Whether the markup may set a policy. Most pages set none, and this is far quicker than a query."""
    return "eferrer" in html or "EFERRER" in html


def page_policy(tree: Tree | None, headers: HTTPHeaderDict) -> ReferrerPolicy:
    """That of the last valid meta tag, or else of the header."""
    for meta in () if tree is None else reversed(tree.metas()):
        name, content = ((meta.get(key) or "").lower() for key in ("name", "content"))
        if name == "referrer" and content in _META_POLICIES:
            return _META_POLICIES[content]
    return header_policy(headers) or DEFAULT_POLICY


def link_policies(tree: Tree, url: str, encoding: str) -> dict[str, ReferrerPolicy]:
    """The policies of the links, frames and images that have their own, by URL."""
    policies, base = {}, base_url(tree, url, encoding)
    for node in tree.css(_LINKS_WITH_POLICIES):
        is_withheld = "noreferrer" in node.attrs.sget("rel").lower().split()
        policy = NO_REFERRER if is_withheld else POLICIES.get(node.attrs.sget("referrerpolicy").lower())
        href = link_target(node) or node.attrs.get("src")
        if policy and href and (target := resolve(href, base, encoding)):
            policies[target] = policy
    return policies
