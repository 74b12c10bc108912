"""Tabs and check boxes, whose meaning is lost without the page's style sheets and scripts."""

from html import escape

from selectolax.lexbor import LexborNode

from crawler.parsing.content.markdown.editing import Verbatim, element
from crawler.parsing.html import nodes

_TAB_BARS = ".tabbed-labels, [role=tablist]"
_PANELS = ".tabbed-block, [role=tabpanel]"
_TASK_BOXES = "li > [type=checkbox]:first-child, li > :is(p, label):first-child [type=checkbox]:first-child"


def mark_tasks(region: LexborNode, verbatim: Verbatim) -> None:
    """A box that can be ticked belongs to a form or a menu, unless its list says that it holds tasks."""
    for box in nodes.find_all(region, _TASK_BOXES):
        item = next(one for one in nodes.ancestors(box) if one.tag == "li")
        if "disabled" in box.attrs or "task" in item.attrs.sget("class"):
            box.replace_with(verbatim.token_for("[x]" if "checked" in box.attrs else "[ ]") + " ")


def label_tabs(region: LexborNode) -> None:
    """Move each label from the bar to the top of its panel."""
    for bar in nodes.find_all(region, _TAB_BARS):
        tabs = nodes.find_all(bar, "label, [role=tab]")
        panels = _panels_after(bar)
        if len(panels) == len(tabs):
            for tab, panel in zip(tabs, panels, strict=True):
                if label := nodes.text_of(tab):
                    panel.insert_before(element(f"<p><b>{escape(label)}</b></p>"))
            nodes.remove(tabs)
            # What is left of a bar is usually an empty list.
            nodes.remove([] if bar.text(strip=True) else [bar])
        else:
            for tab in tabs:
                tab.insert_after(" ")


def _panels_after(bar: LexborNode) -> list[LexborNode]:
    panels, sibling = [], bar.next
    while sibling is not None and not (sibling.is_element_node and _has_bar_first(sibling)):
        panels += nodes.outermost(sibling.css(_PANELS)) if sibling.is_element_node else []
        sibling = sibling.next
    return panels


def _has_bar_first(node: LexborNode) -> bool:
    """Whether another set of tabs begins here. One inside a panel does not count."""
    first = node.css_first(f":is({_TAB_BARS}, {_PANELS})")
    return bool(
        first and (first.attrs.get("role") == "tablist" or "tabbed-labels" in first.attrs.sget("class"))
    )
