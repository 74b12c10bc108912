"""The fields of a spec: where a value is on a page, and what to make of it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError, UsageError
from crawler.model.download import Response
from crawler.model.routes import route_in
from crawler.parsing.content.json_ld import values_at
from crawler.parsing.page import Element, Page
from crawler.parsing.values.dates import ORDERS
from crawler.parsing.values.page_locale import UnclearValue
from crawler.parsing.values.readers import Text
from crawler.reasons import Reason
from crawler.spiders.spec.toml_file import TomlTable

_SCALARS = ("text", "number", "price", "date", "boolean", "url", "file")
_TYPES = (*_SCALARS, "html", "markdown", "screenshot")
# By type: what settles a value that could be read in two ways.
_WAYS_OUT = {
    "number": 'set decimal = "." or ",", or pick the number out with regex',
    "price": 'set decimal = "." or ",", or pick the amount out with regex',
    "date": 'set order = "DMY" or "MDY", or pick the date out with regex',
    "boolean": "give a regex that matches the texts which mean yes",
}
_PLAIN_NUMBER = re.compile(r"-?\d+\.\d+")


@dataclass(frozen=True)
class Field:
    # The file and the key, for error messages.
    location: str
    css: str | None
    xpath: str | None = None
    attr: str | None = None
    regex: re.Pattern[str] | None = None
    type: str = "text"
    # Without these two, the page's language decides.
    decimal: str | None = None
    order: str | None = None
    is_list: bool = False
    json_ld: str | None = None

    def read(self, scope: Page | Element, page: Page) -> object:
        """The first value or None; for a list, all of them."""
        values = (value for value in self._values(scope, page) if value is not None)
        try:
            return list(values) if self.is_list else next(values, None)
        except UnclearValue as error:
            raise PageError(
                Reason.PARSER_ERROR, f"{self.location}: {error}; {_WAYS_OUT[self.type]}"
            ) from None

    def _values(self, scope: Page | Element, page: Page) -> Iterator[object]:
        if self.type in _WAYS_OUT and not (self.regex or self.attr or self.xpath or self.json_ld):
            yield from (self._typed(element, ..., self.decimal) for element in self._elements(scope))
        elif self.type == "boolean" and self.regex:
            yield from (bool(self.regex.search(text)) for text in self._texts(scope, page))
        elif self.type == "boolean" and self.attr:
            yield from (_is_set(element, self.attr) for element in self._elements(scope))
        else:
            yield from (
                self._value(part, page) for text in self._texts(scope, page) for part in self._parts(text)
            )

    def _elements(self, scope: Page | Element) -> list[Page | Element]:
        return [*scope.select(self.css)] if self.css else [scope]

    def _texts(self, scope: Page | Element, page: Page) -> Iterable[str]:
        if self.type == "markdown":
            return [one.markdown() for one in scope.select(self.css)] if self.css else [page.markdown()]
        if self.type == "screenshot":
            return [page.screenshot] if page.screenshot else []
        if self.json_ld:
            return values_at(page.metadata.json_ld, self.json_ld)
        if self.xpath:
            return scope.xpath(self.xpath)
        found = self._elements(scope)
        if self.attr:
            return [value.strip() for one in found if (value := one.attr(self.attr)) is not None]
        if self.type in ("url", "file"):
            return [link.url for one in found for link in one.links()] if found != [page] else [page.url]
        return (one.html if self.type == "html" else one.text() for one in found)

    def _parts(self, text: str) -> Iterable[str]:
        if not self.regex:
            return [text]
        group = min(1, self.regex.groups)
        return (part for match in self.regex.finditer(text) if (part := match[group]) is not None)

    def _value(self, text: str, page: Page) -> object:
        if self.type in _WAYS_OUT:
            return self._typed(page, text, self.decimal or self._decimal_of(text))
        if self.type == "file":
            return page.file(text)
        if self.type != "url":
            return text
        url = page.resolve(text)
        return url + route_in(text) if url and page.is_rendered else url

    def _decimal_of(self, text: str) -> str | None:
        """A plain number in JSON-LD or in an attribute is for programs, and has a point in every language."""
        is_attribute = self.attr or (self.xpath or "").rpartition("/")[2].startswith("@")
        is_for_programs = (self.json_ld or is_attribute) and not self.regex
        return "." if is_for_programs and _PLAIN_NUMBER.fullmatch(text) else None

    def _typed(self, element: Page | Element, text: Text, decimal: str | None) -> object:
        """The value as JSON has it, so that it equals one that an earlier run has stored."""
        match self.type:
            case "number":
                return element.number(text=text, decimal=decimal)
            case "price":
                price = element.price(text=text, decimal=decimal)
                return price and asdict(price)
            case "date":
                date = element.date(text=text, order=self.order)
                return date and date.isoformat()
        return element.boolean(text=text)


def _is_set(element: Page | Element, attribute: str) -> bool | None:
    """An attribute such as `disabled` says yes by being there."""
    if (value := element.attr(attribute)) is None:
        return False
    return value.strip().lower() in ("", attribute.lower()) or element.boolean(text=value)


def read_fields(table: TomlTable, in_rows: bool) -> dict[str, Field]:
    return {name: _field(table, name, in_rows) for name in table.values}


def selector(table: TomlTable, key: str, is_xpath: bool = False) -> str | None:
    """A CSS selector or an XPath expression, tried out now so that a mistake stops the crawl early."""
    text = table.get(key, str)
    if text is not None:
        page = Page(Response("http://localhost/", 200, HTTPHeaderDict(), b"<p>", "text/html"))
        try:
            page.xpath(text) if is_xpath else page.select(text)
        except UsageError as error:
            raise table.error(key, str(error)) from None
    return text


def _field(fields: TomlTable, name: str, in_rows: bool) -> Field:
    location = f"{fields.file}: {fields.dotted_key(name)}"
    if isinstance(fields.values[name], str):
        return Field(location, selector(fields, name))
    if not isinstance(fields.values[name], dict):
        raise fields.error(name, 'must be a selector in quotes, or a table like { css = "li", list = true }')
    table = fields.table(name)
    table.check_keys("css", "xpath", "json_ld", "attr", "regex", "type", "decimal", "order", "list")
    field = Field(
        location,
        css=selector(table, "css"),
        xpath=selector(table, "xpath", is_xpath=True),
        attr=table.get("attr", str),
        regex=_pattern(table),
        type=table.choice("type", _TYPES, "text"),
        decimal=table.choice("decimal", (".", ","), ".") if "decimal" in table.values else None,
        order=table.choice("order", ORDERS, "DMY") if "order" in table.values else None,
        is_list=bool(table.get("list", bool)),
        json_ld=table.get("json_ld", str),
    )
    if field.json_ld and (field.css or field.xpath or field.attr or field.type not in _SCALARS):
        raise table.error(
            "json_ld", "cannot go with css, xpath or attr, and gives no HTML, Markdown or screenshot"
        )
    if field.json_ld and not re.fullmatch(r"[^.]+(\.[^.]+)+", field.json_ld):
        raise table.error("json_ld", 'must be a type and its keys, like "Product.offers.price"')
    if field.xpath and (field.css or field.attr or field.type == "html"):
        raise table.error(
            "xpath", 'cannot go with css, attr or type = "html"; for an attribute, end it in /@name'
        )
    if field.type == "markdown" and (field.xpath or field.attr):
        raise table.error("type", '"markdown" converts an element or the main content, so give only css')
    if field.type == "screenshot" and (field.css or field.xpath or field.attr):
        raise table.error("type", '"screenshot" is a picture of the whole page, so give no selector')
    if field.attr and field.type == "html":
        raise table.error("attr", 'cannot go with type = "html"; leave one out')
    if field.attr and not field.css and not in_rows:
        raise table.error("attr", "needs css, to say which element has the attribute")
    if field.decimal and field.type not in ("number", "price"):
        raise table.error("decimal", 'needs type = "number" or "price"')
    if field.order and field.type != "date":
        raise table.error("order", 'needs type = "date"')
    return field


def _pattern(table: TomlTable) -> re.Pattern[str] | None:
    text = table.get("regex", str)
    if text is not None and "\b" in text:
        raise table.error("regex", "\\b in double quotes is a backspace; put the pattern in single quotes")
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise table.error("regex", f"not a regular expression ({error})") from None
