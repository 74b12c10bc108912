"""Finding nodes in a Lexbor tree, and reading their text."""

from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.errors import UsageError

_INVISIBLE = frozenset({"script", "style", "template", "noscript", "head", "iframe"})
# Elements that a browser sets apart from the text around them.
BLOCKS = frozenset(
    "address article aside blockquote br button caption center dd details dialog div dl dt fieldset "  # noqa: SIM905
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p "
    "pre section summary table td textarea th tr ul".split()
)


def find_all(node: LexborNode, css: str) -> list[LexborNode]:
    """The descendants that match, each once and in document order, as querySelectorAll gives them."""
    try:
        found = node.css(css)
    except SelectolaxError:
        raise _bad_selector(css) from None
    # Lexbor also matches the node itself, and reports a node once for each selector in a list.
    if "," in css:
        found = list({one.mem_id: one for one in found}.values())
    return found[1:] if found and found[0].mem_id == node.mem_id else found


def find_first(node: LexborNode, css: str) -> LexborNode | None:
    try:
        found = node.css_first(css)
    except SelectolaxError:
        raise _bad_selector(css) from None
    if found is not None and found.mem_id == node.mem_id:
        return next(iter(find_all(node, css)), None)
    return found


def outermost(found: list[LexborNode]) -> list[LexborNode]:
    """Those of the nodes that are not inside another of them."""
    ids = {node.mem_id for node in found}
    return [node for node in found if not any(ancestor.mem_id in ids for ancestor in ancestors(node))]


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield (node := parent)


def remove(found: list[LexborNode]) -> None:
    # They are only taken out of the tree, since one may be inside another.
    for node in found:
        node.decompose(recursive=False)


def check_selector(css: str, label: str) -> None:
    try:
        LexborHTMLParser("").css(css)
    except SelectolaxError:
        raise UsageError(f"{label}: {_bad_selector(css)}") from None


def _bad_selector(css: str) -> UsageError:
    hint = ""
    if "::text" in css or "::attr" in css:
        hint = "; leave out the part from ::, and ask for the text or the attribute of what it finds"
    elif css.startswith(("/", "./", "(")):
        hint = "; it looks like XPath, so use xpath"
    elif ":contains(" in css:
        hint = '; write :lexbor-contains("text"), or use xpath'
    elif css.lstrip().startswith((">", ":scope")):
        hint = '; for the children of an element, use xpath with "./name"'
    return UsageError(f'"{css}" is not a CSS selector{hint}')


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def text_of(node: LexborNode) -> str:
    """The text as a reader sees it: no scripts or styles, and a space between blocks."""
    first = node.first_child
    if first is not None and first.is_text_node and first.next is None:
        return collapse_whitespace(first.text_content or "")
    parts = []
    # Pages can nest deeper than Python can recurse, so this uses a stack.
    # On it, None marks the end of a block.
    stack: list[LexborNode | None] = [*reversed(list(node.iter(include_text=True)))]
    while stack:
        child = stack.pop()
        if child is None:
            parts.append(" ")
        elif (tag := child.tag) == "-text":
            parts.append(child.text_content or "")
        elif tag not in _INVISIBLE:
            if tag in BLOCKS:
                parts.append(" ")
                stack.append(None)
            stack += list(child.iter(include_text=True))[::-1]
    return collapse_whitespace("".join(parts))


def alt_text(node: LexborNode) -> str:
    """The alt text of the node, or of a picture inside it."""
    described = node.css_first("[alt]")
    return "" if described is None else collapse_whitespace(described.attrs.sget("alt"))


def attribute(node: LexborNode, name: str) -> str | None:
    """An attribute's value; "" for one written without a value, which Lexbor gives as None."""
    attributes = node.attributes
    for spelling in (name, name.lower()):
        if spelling in attributes:
            return attributes[spelling] or ""
    return None


def make_urls_absolute(region: LexborNode, resolve: Callable[[str], str | None]) -> None:
    """Rewrite the addresses of links and images. One that cannot be resolved stays as it is."""
    for css, name in (("a[href]", "href"), ("img[src]", "src")):
        for node in region.css(css):
            address, mark, anchor = (node.attrs.get(name) or "").partition("#")
            if url := resolve(address):
                node.attrs[name] = url + mark + anchor
