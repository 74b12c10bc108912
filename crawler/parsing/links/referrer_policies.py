"""The referrer policies that a page sets, for itself and for single links."""

from contextlib import suppress

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.model.referrer_policy import DEFAULT_POLICY, NO_REFERRER, POLICIES, ReferrerPolicy, header_policy
from crawler.model.urls import resolve
from crawler.parsing.links.anchors import base_url, link_rules, rule_of
from crawler.parsing.links.embedded import embedded_links, may_embed
from crawler.parsing.tree import LinkRule, Tree

# The meta tag also takes the names from before the standard.
_META_POLICIES = POLICIES | {
    "never": NO_REFERRER,
    "none": NO_REFERRER,
    "always": POLICIES["unsafe-url"],
    "default": DEFAULT_POLICY,
    "origin-when-crossorigin": POLICIES["origin-when-cross-origin"],
}


def mentions_referrer(html: str) -> bool:
    """Whether the markup may set a policy. Most pages set none, and then need no tree to show it."""
    return "eferrer" in html or "EFERRER" in html


def page_policy(tree: Tree | None, headers: HTTPHeaderDict) -> ReferrerPolicy:
    """That of the last valid meta tag, or else of the header."""
    for meta in () if tree is None else reversed(tree.metas()):
        is_policy = (meta.get("name") or "").lower() == "referrer"
        if is_policy and (policy := _META_POLICIES.get((meta.get("content") or "").lower())):
            return policy
    return header_policy(headers) or DEFAULT_POLICY


def link_policies(tree: Tree, url: str, encoding: str, max_nesting: int) -> dict[str, ReferrerPolicy]:
    """The policies of the links, frames and images that have their own, by URL."""
    policies, base = {}, base_url(tree, url, encoding)
    for rule in link_rules(tree):
        policy = _own_policy(rule)
        if policy and rule.href and (target := resolve(rule.href, base, encoding)):
            policies[target] = policy
    if tree.root and may_embed(tree):
        # A spider that reads no embedded link must not fail because a srcdoc is too complex.
        with suppress(PageError):
            for node, target in embedded_links([tree.root], base, encoding, max_nesting):
                if policy := _own_policy(rule_of(node)):
                    policies[target] = policy
    return policies


def _own_policy(rule: LinkRule) -> ReferrerPolicy | None:
    return NO_REFERRER if "noreferrer" in rule.kinds else POLICIES.get(rule.referrer_policy)
