"""The HTML elements of a report. They are built as a tree, so a crawled string can never become markup."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from crawler.model.record import Referrer
from crawler.wording import printable

Part = Element | str
_MAX_TEXT_LENGTH = 300
_MAX_IN_CELL = 20


def tag(name: str, /, *parts: Part, **attributes: object) -> Element:
    """Build an element. In an attribute's name, write "_" for "-", and `class_` for "class"."""
    escaped = {key.rstrip("_").replace("_", "-"): printable(str(value)) for key, value in attributes.items()}
    element = Element(name, escaped)
    for part in parts:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(part)
        else:
            element.text = (element.text or "") + printable(part)
    return element


def truncate(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 1] + "…"


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def link(url: str) -> Part:
    is_http = url.startswith(("http://", "https://"))
    return tag("a", truncate(url), href=url, rel="noreferrer") if is_http else url


def bar(share: float) -> Element:
    return tag("div", tag("div", style=f"width:{share:.1%}"), class_="bar")


def table(css_class: str, headings: Sequence[str], rows: Iterable[Sequence[Part]]) -> Element:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    if not body:
        return note("None.")
    head = tag("tr", *(tag("th", heading) for heading in headings))
    return tag("table", tag("thead", head), tag("tbody", *body), class_=css_class)


def counts_table(heading: str, unit: str, counts: Mapping[str, int]) -> Element:
    largest = max(counts.values(), default=0)
    rows = ((label, f"{count:,}", bar(count / largest)) for label, count in counts.items())
    return table("figures", (heading, unit, ""), rows)


def referrer_list(referrers: Sequence[Referrer]) -> Element:
    return short_list([tag("div", link(url), note(truncate(f"as {href}"))) for url, href in referrers])


def short_list(parts: Sequence[Part]) -> Element:
    more = [note(f"and {len(parts) - _MAX_IN_CELL:,} more")] if len(parts) > _MAX_IN_CELL else []
    return tag("div", *(tag("div", part) for part in parts[:_MAX_IN_CELL]), *more)
