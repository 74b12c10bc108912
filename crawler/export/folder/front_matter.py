"""The YAML at the top of a page's file, which says where the page is from and when it last changed."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crawler.export.columns import as_text

_HAS_ITS_OWN = re.compile(r"---\r?\n[\w-]+:")
_TIME_LINE = re.compile(r'^modified_at: "([^"\n]*)"\n', re.MULTILINE)
# JSON is YAML too, except that YAML refuses these characters, or takes them for line breaks.
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def with_front_matter(item: dict[str, Any], page_url: str, fetched_at: float, earlier: Path) -> str:
    """`earlier` is the file of the last export. If only the time would differ from it, its time stays."""
    if _HAS_ITS_OWN.match(content := as_text(item["content"])):
        return content
    url = re.sub(r"^(\w+://)[^/]*@", r"\1", as_text(item.get("url") or page_url))
    fields = {"url": url, "title": item.get("title")}
    fields |= {name: item[name] for name in ("author", "date", "chunk_id", "headings") if item.get(name)}
    start = "---\n" + "".join(f"{name}: {_yaml(value)}\n" for name, value in fields.items())
    end = f"---\n\n{content}"

    now = datetime.fromtimestamp(fetched_at, UTC).isoformat(timespec="seconds")
    time, old_text = as_text(item.get("modified_at") or now), ""
    with suppress(OSError, ValueError):
        old_text = earlier.read_bytes().decode("utf-8-sig")
    if old := _TIME_LINE.search(old_text):
        is_unchanged = old_text[: old.start()] == start and old_text[old.end() :] == end
        # A page may change and go on stating its old time.
        time = old[1] if is_unchanged else time if time > old[1] else now
    return f"{start}modified_at: {_yaml(time)}\n{end}"


def _yaml(value: object) -> str:
    return _NOT_FOR_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
