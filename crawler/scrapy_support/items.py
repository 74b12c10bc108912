"""A Scrapy item as JSON, with the values that Scrapy's own feed would have."""

import json
from io import BytesIO
from typing import Any

from scrapy.exporters import JsonLinesItemExporter
from scrapy.settings import BaseSettings

from crawler.options import Options
from crawler.spiders.items import item_json


def exported(item: Any, settings: BaseSettings, options: Options) -> str:
    fields = settings.getdictorlist("FEED_EXPORT_FIELDS") or None
    JsonLinesItemExporter(output := BytesIO(), fields_to_export=fields).export_item(item)
    return item_json(
        json.loads(output.getvalue()), options, None if type(item) is dict else type(item).__name__
    )
