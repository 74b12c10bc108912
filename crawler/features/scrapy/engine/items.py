"""A Scrapy item as JSON, with the values that Scrapy's own feed would have."""

import json
from io import BytesIO
from typing import Any

from scrapy.exporters import JsonLinesItemExporter
from scrapy.settings import BaseSettings

from crawler.model.request import hash64
from crawler.options import Options
from crawler.spiders.items import item_json


def exported(item: Any, settings: BaseSettings, options: Options) -> str:
    line = json_line(item, settings.getdictorlist("FEED_EXPORT_FIELDS") or None)
    return item_json(json.loads(line), options, None if type(item) is dict else type(item).__name__)


def digest_of(item: Any) -> int | None:
    """A hash that equal items share. None if only the pipelines will make the item fit for JSON."""
    try:
        return hash64(json_line(item))
    except Exception:
        return None


def json_line(item: Any, fields: Any = None) -> bytes:
    JsonLinesItemExporter(output := BytesIO(), fields_to_export=fields).export_item(item)
    return output.getvalue()
