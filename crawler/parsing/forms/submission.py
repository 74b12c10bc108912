"""Submitting a form, by the HTML standard's "form submission algorithm"."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote_plus

import webencodings
from selectolax.lexbor import LexborNode

from crawler.errors import UsageError
from crawler.model import urls
from crawler.model.download import HttpRequest
from crawler.parsing.forms.form_owners import FormOwners
from crawler.parsing.forms.input_values import input_value
from crawler.parsing.forms.uploads import UNKNOWN_TYPE, Upload, read_upload, uploads_too_large
from crawler.parsing.html.nodes import ancestors, attribute, find_all, find_first

_Value = str | int | float | Upload | Path
# True ticks a checkbox; False and None leave a field out.
FieldValue = _Value | bool | Sequence[_Value] | None

_NEWLINE = re.compile(r"\r\n|\r|\n")
_MORE_THAN_ONE = re.compile(r"\s*\+?0*(?:[2-9]|1\d)")
# With a dirname attribute, a field of one of these types also sends the direction of its text.
_HAVE_DIRECTION = ("textarea", "text", "search", "tel", "url", "email", "password", "hidden")


@dataclass(frozen=True, slots=True)
class _Entry:
    """One name and value of what the form sends. A file's value is its name, or "" if none was chosen."""

    name: str
    value: str
    is_file: bool = False
    media_type: str = field(default=UNKNOWN_TYPE, repr=False)
    content: bytes = field(default=b"", repr=False)


def submission(
    document: LexborNode,
    css: str,
    fields: Mapping[str, FieldValue],
    url: str,
    base: str,
    encoding: str,
    max_upload_bytes: int,
) -> HttpRequest:
    """What a browser sends. `css` finds the form, the button to press, or any field of the form."""
    chosen, owners = find_first(document, css), FormOwners(document)
    form = chosen if chosen is None or chosen.tag == "form" else owners.form_of(chosen)
    if chosen is None or form is None:
        count = len(find_all(document, "form"))
        raise UsageError(f'"{css}" matches no form, or field of one, on this page, which has {count} form(s)')
    controls = owners.fields_of(form)
    button = chosen if _is_submit(chosen) else _pressed_button(controls, fields)

    def setting(name: str) -> str:
        """A button's formaction, formmethod or formenctype overrides the form's own attribute."""
        own = attribute(button, "form" + name) if button else None
        return (attribute(form, name) or "" if own is None else own).strip()

    action = urls.resolve(setting("action"), base, encoding) if setting("action") else url
    if action is None or setting("method").lower() == "dialog":
        raise UsageError(
            f'the form "{css}" is not sent to an http(s) URL; build the Request that its script sends'
        )
    charset = _charset(form, encoding)
    entries = _with_user_values(list(_entries(controls, button, charset)), controls, fields, max_upload_bytes)
    is_post, enctype = setting("method").lower() == "post", setting("enctype").lower()
    has_files = any(entry.is_file and entry.value for entry in entries)
    if has_files and not (is_post and enctype == "multipart/form-data"):
        # A browser would send only the files' names, and their content would be lost without a word.
        raise UsageError(
            f'the form "{css}" cannot upload a file, because it is not posted as multipart/form-data; '
            "build the Request that its script sends"
        )
    if not is_post:
        return HttpRequest(f"{action.partition('?')[0]}?{_urlencoded(entries, charset)}")
    content_type, body = _body(enctype, entries, charset)
    # Sites check Origin to guard against cross-site request forgery.
    return HttpRequest(action, "POST", {"Origin": urls.origin_of(url), "Content-Type": content_type}, body)


def _is_same_node(node: LexborNode | None, other: LexborNode | None) -> bool:
    return node is not None and other is not None and node.mem_id == other.mem_id


def _control_type(control: LexborNode) -> str:
    kind = (attribute(control, "type") or "").lower()
    if control.tag == "button":
        return kind if kind in ("reset", "button") else "submit"
    return kind or "text" if control.tag == "input" else control.tag or ""


def _is_submit(node: LexborNode) -> bool:
    return node.tag in ("button", "input") and _control_type(node) in ("submit", "image")


def _pressed_button(controls: list[LexborNode], fields: Mapping[str, FieldValue]) -> LexborNode | None:
    """The button that `fields` names, or else the first, which is the one that Enter presses."""
    buttons = [node for node in controls if _is_submit(node)]
    named = [node for node in buttons if fields.get(attribute(node, "name") or "") not in (None, False)]
    exact = [node for node in named if attribute(node, "value") == fields[attribute(node, "name") or ""]]
    return next(iter(exact or named or buttons), None)


def _is_disabled(control: LexborNode) -> bool:
    inner = control
    for outer in ancestors(control):
        if outer.tag == "fieldset" and "disabled" in outer.attrs:
            legend = next((child for child in outer.iter() if child.tag == "legend"), None)
            if not _is_same_node(inner, legend):
                return True
        inner = outer
    return "disabled" in control.attrs


def _entries(controls: list[LexborNode], button: LexborNode | None, charset: str) -> Iterator[_Entry]:
    # If several radio buttons of one name are marked as checked, only the last one counts.
    radios = {
        attribute(node, "name"): node
        for node in controls
        if _control_type(node) == "radio" and "checked" in node.attrs
    }
    for control in controls:
        kind = _control_type(control)
        name, value = attribute(control, "name") or "", attribute(control, "value")
        if _is_disabled(control) or kind in ("reset", "button"):
            continue
        if kind in ("submit", "image") and not _is_same_node(control, button):
            continue
        if kind == "image":
            yield from (_Entry(f"{name}.{axis}" if name else axis, "0") for axis in "xy")
        elif not name:
            continue
        elif kind == "select":
            yield from (_Entry(name, choice) for choice in _selected_values(control))
        elif kind in ("checkbox", "radio"):
            if "checked" in control.attrs and (kind == "checkbox" or _is_same_node(control, radios[name])):
                yield _Entry(name, "on" if value is None else value)
        elif kind == "file":
            yield _Entry(name, "", is_file=True)
        elif kind == "textarea":
            yield _Entry(name, control.text())
        elif kind == "hidden":
            yield _Entry(name, charset if name.lower() == "_charset_" else value or "")
        elif kind == "submit" and control.tag == "input":
            yield _Entry(name, "Submit" if value is None else value)
        elif kind == "submit":
            yield _Entry(name, value or "")
        else:
            yield _Entry(name, input_value(control, kind))
        if name and kind in _HAVE_DIRECTION and (direction_name := attribute(control, "dirname")):
            yield _Entry(direction_name, _direction(control))


def _direction(control: LexborNode) -> str:
    directions = (
        (node.attrs.get("dir") or "").lower()
        for node in (control, *ancestors(control))
        if node.is_element_node
    )
    return next((direction for direction in directions if direction in ("ltr", "rtl")), "ltr")


def _selected_values(select: LexborNode) -> list[str]:
    def is_enabled(option: LexborNode) -> bool:
        group = next((outer for outer in ancestors(option) if outer.tag in ("optgroup", "select")), select)
        return "disabled" not in option.attrs and "disabled" not in group.attrs

    def value(option: LexborNode) -> str:
        if (given := attribute(option, "value")) is not None:
            return given
        texts = (node for node in option.traverse(include_text=True) if node.is_text_node)
        text = "".join(node.text() for node in texts if node.parent and node.parent.tag != "script")
        return re.sub(r"[ \t\n\f\r]+", " ", text).strip(" ")

    options = find_all(select, "option")
    selected = [option for option in options if "selected" in option.attrs]
    if "multiple" not in select.attrs:
        is_drop_down = not _MORE_THAN_ONE.match(attribute(select, "size") or "")
        selected = selected[-1:] or [option for option in options if is_drop_down and is_enabled(option)][:1]
    return [value(option) for option in selected if is_enabled(option)]


def _with_user_values(
    entries: list[_Entry], controls: list[LexborNode], fields: Mapping[str, FieldValue], max_upload_bytes: int
) -> list[_Entry]:
    """The entries with the user's values in place of the page's. Names that the form lacks go last."""
    for name, value in fields.items():
        if value is True:
            boxes = (n for n in controls if attribute(n, "name") == name and _control_type(n) != "hidden")
            value = next((attribute(box, "value") for box in boxes), None) or "on"
        elif value is None or value is False:
            value = []
        values = value if isinstance(value, list | tuple) else [value]
        place = next((index for index, entry in enumerate(entries) if entry.name == name), len(entries))
        entries = [entry for entry in entries if entry.name != name]
        entries[place:place] = [_user_entry(name, one, max_upload_bytes) for one in values]
    if sum(len(entry.content) for entry in entries) > max_upload_bytes:
        raise uploads_too_large(max_upload_bytes)
    return entries


def _user_entry(name: str, value: object, max_upload_bytes: int) -> _Entry:
    if isinstance(value, Upload | Path):
        file_name, media_type, content = read_upload(value, max_upload_bytes)
        return _Entry(name, file_name, True, media_type, content)
    if isinstance(value, str | int | float):
        return _Entry(name, str(value))
    raise UsageError(
        f'the form field "{name}" must be text, a number, True, False, None or a list; '
        "to upload a file, give a pathlib.Path or a crawler.Upload"
    )


def _charset(form: LexborNode, page_encoding: str) -> str:
    labels = (attribute(form, "accept-charset") or "").replace(",", " ").split() or [page_encoding]
    name = next((found.name for label in labels if (found := webencodings.lookup(label))), "utf-8")
    return "UTF-8" if name in ("utf-8", "utf-16be", "utf-16le", "replacement") else str(name)


def _encode(text: str, charset: str) -> bytes:
    encoded: bytes = webencodings.encode(_NEWLINE.sub("\r\n", text), charset, "xmlcharrefreplace")
    return encoded


def _urlencoded(entries: list[_Entry], charset: str) -> str:
    def quoted(text: str) -> str:
        return quote_plus(_encode(text, charset), safe="*").replace("~", "%7E")

    return "&".join(f"{quoted(entry.name)}={quoted(entry.value)}" for entry in entries)


def _body(enctype: str, entries: list[_Entry], charset: str) -> tuple[str, bytes]:
    if enctype == "text/plain":
        return enctype, _encode("".join(f"{entry.name}={entry.value}\n" for entry in entries), charset)
    if enctype != "multipart/form-data":
        return "application/x-www-form-urlencoded", _urlencoded(entries, charset).encode()
    # The boundary is not random, so that the same submission always has the same fingerprint.
    digest = sha256(b"".join([ascii(entries).encode(), *(entry.content for entry in entries)]))
    boundary = "crawlery" + digest.hexdigest()[:32]
    parts = []
    for entry in entries:
        head = f"--{boundary}\nContent-Disposition: form-data; name={_quoted_name(entry.name)}"
        if entry.is_file:
            head += f"; filename={_quoted_name(entry.value)}\nContent-Type: {entry.media_type}"
        content = entry.content if entry.is_file else _encode(entry.value, charset)
        parts += [_encode(head + "\n\n", charset), content, b"\r\n"]
    return f"{enctype}; boundary={boundary}", b"".join(parts) + f"--{boundary}--\r\n".encode()


def _quoted_name(name: str) -> str:
    return '"' + _NEWLINE.sub("%0D%0A", name).replace('"', "%22") + '"'
