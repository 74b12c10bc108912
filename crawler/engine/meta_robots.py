"""When a page's "noindex" and "nofollow" hold the built-in spider back.

They are addressed to search engines, and sites put them on real content: a staging site, a members' area, or
a wiki's page that has just been edited. But wikis also put them on their history and edit views, and mark the
links to those with rel="nofollow". That is what tells the two apart.
"""

from dataclasses import replace

from crawler.frontier.protocol import Claim
from crawler.options import Options
from crawler.parsing.links.anchors import nofollow_urls, robots_directives
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.spider import SpiderOutput


def apply_meta_robots(output: SpiderOutput, claim: Claim, page: Page, options: Options) -> SpiderOutput:
    # An audit must check every page, and a mirror must be whole.
    if options.ignore_robots or options.ignore_meta_robots or options.audit or options.assets:
        return output
    rules = _rules_to_obey(claim, page, options)
    if "noindex" in rules and (output.items or output.files):
        output = replace(output, items=[], files={}, withheld=[Reason.NOINDEX])
    if not output.urls:
        return output
    if "nofollow" in rules:
        return replace(output, urls=[], withheld=[*output.withheld, Reason.NOFOLLOW])
    if "noindex" in rules and claim.queued.is_nofollow:
        # A history view leads to further ones, and the way to all of them was marked.
        return replace(output, nofollow_urls=set(output.urls))
    marked = nofollow_urls(page.tree, page.url, page.encoding)
    return replace(output, nofollow_urls=marked) if marked else output


def _rules_to_obey(claim: Claim, page: Page, options: Options) -> set[str]:
    tree = page.tree if page.is_html else None
    rules = robots_directives(tree, page.headers, options.user_agent)
    is_stranger = options.any_host and claim.is_on_strangers_site and claim.queued.role != "seed"
    if not rules or claim.queued.is_nofollow or is_stranger:
        return rules
    return robots_directives(tree, page.headers, options.user_agent, only_by_name=True)
