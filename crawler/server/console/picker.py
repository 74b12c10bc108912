"""The picker, which is the part of a crawl's form in which its fields are chosen."""

from base64 import b64encode
from collections import defaultdict

from fastapi import APIRouter, Request, Response

from crawler.errors import about_field
from crawler.server.calls import TheCaller, fetching
from crawler.server.console.calls import Fields, TheConsole, TheFields
from crawler.server.console.form import request_to_try
from crawler.server.console.form_fields import read_request
from crawler.server.console.rendering import render
from crawler.service.callers.defining import CrawlRequest
from crawler.service.callers.keys import Caller
from crawler.service.console.console import Console

router = APIRouter(prefix="/picker")


@router.post("/page")
async def show_page(request: Request, console: TheConsole, caller: TheCaller, fields: TheFields) -> Response:
    def answer() -> Response:
        crawl, entry = _request_of(console, caller, fields), fields.get("entry", "").strip() or None
        with about_field("entry" if entry else "urls"):
            page = console.picker.show(caller, crawl, entry)
        return render(
            request, "picker_page.html", page=page, picture=page and b64encode(page.screenshot).decode()
        )

    return await fetching(answer)


@router.post("/learn")
async def learn_fields(
    request: Request, console: TheConsole, caller: TheCaller, fields: TheFields
) -> Response:
    def answer() -> Response:
        examples = defaultdict(list)
        for name, value in zip(fields.getlist("field"), fields.getlist("value"), strict=False):
            if value.strip():
                examples[name.strip()].append(value.strip())
        crawl, entry = _request_of(console, caller, fields), fields.get("entry", "").strip() or None
        with about_field("picked"):
            learned = console.picker.learn(
                caller, crawl, entry, examples, is_list=fields.get("unit") != "page"
            )
        return render(request, "picker_result.html", learned=learned, entry=entry)

    return await fetching(answer)


def _request_of(console: Console, caller: Caller, fields: Fields) -> CrawlRequest:
    crawl = read_request(fields, console.backend.options, is_operator=caller.is_operator)
    return request_to_try(console.backend, caller, fields, crawl)
