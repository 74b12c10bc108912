"""The kinds of response that the sample site gives."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DemoResponse:
    body: bytes
    content_type: str = "text/html; charset=utf-8"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def html_page(title: str, content: str, status: int = 200, head: str = "") -> DemoResponse:
    html = f"""<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>{title}</title>
<meta name="description" content="{title}, on Crawlery's sample site">{head}</head>
<body>
<nav><a href="/">Sample site</a></nav>
<main>
<h1>{title}</h1>
{content}
</main>
<footer>Everything on this site is made up.</footer>
</body>
</html>
"""
    return DemoResponse(html.encode(), status=status)


def link_list(links: dict[str, str], css_class: str) -> str:
    rows = "".join(
        f'<li><a class="{css_class}" href="{href}">{text}</a></li>\n' for href, text in links.items()
    )
    return f"<ul>\n{rows}</ul>"


def json_reply(value: object, status: int = 200) -> DemoResponse:
    return DemoResponse(json.dumps(value).encode(), "application/json", status)


def redirect(location: str, headers: dict[str, str] | None = None) -> DemoResponse:
    return DemoResponse(b"", status=303, headers={"Location": location, **(headers or {})})
