"""The parts of a report. They are built as a tree, so a string can only ever become text."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from crawler.cluster.logs import printable

Part = Element | str
_LONGEST_TEXT = 300


def tag(name: str, /, *parts: Part, **attributes: object) -> Element:
    """An attribute's name is written with "_" for "-", and `class_` for "class"."""
    named = {key.rstrip("_").replace("_", "-"): printable(str(value)) for key, value in attributes.items()}
    element = Element(name, named)
    for part in parts:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(part)
        else:
            element.text = (element.text or "") + printable(part)
    return element


def short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def link(url: str) -> Part:
    return (
        tag("a", short(url), href=url, rel="noreferrer") if url.startswith(("http://", "https://")) else url
    )


def bar(share: float) -> Element:
    return tag("div", tag("div", style=f"width:{share:.1%}"), class_="bar")


def table(kind: str, headings: Sequence[str], rows: Iterable[Sequence[Part]]) -> Element:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    if not body:
        return note("None.")
    head = tag("tr", *(tag("th", heading) for heading in headings))
    return tag("table", tag("thead", head), tag("tbody", *body), class_=kind)


def counts_table(heading: str, unit: str, counts: Mapping[str, int]) -> Element:
    most = max(counts.values(), default=0)
    rows = ((label, f"{count:,}", bar(count / most)) for label, count in counts.items())
    return table("figures", (heading, unit, ""), rows)
