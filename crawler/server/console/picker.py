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
from crawler.service.callers.keys import Caller
from crawler.service.console.console import Console
from crawler.service.console.picker import Picking

router = APIRouter(prefix="/picker")


@router.post("/page")
async def show_page(request: Request, console: TheConsole, caller: TheCaller, fields: TheFields) -> Response:
    def answer() -> Response:
        picking = _picking_of(console, caller, fields)
        with about_field("entry" if picking.entry_url else "urls"):
            page = console.picker.show(caller, picking)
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
        picking, earlier = (
            _picking_of(console, caller, fields),
            fields.get("earlier_spec", "").replace("\r\n", "\n"),
        )
        with about_field("picked"):
            picked = console.picker.learn(
                caller, picking, examples, is_list=fields.get("unit") != "page", earlier_spec=earlier
            )
        return render(request, "picker_result.html", picked=picked, has_earlier_spec=bool(earlier.strip()))

    return await fetching(answer)


def _picking_of(console: Console, caller: Caller, fields: Fields) -> Picking:
    crawl = read_request(fields, console.backend.options, is_operator=caller.is_operator)
    crawl = request_to_try(console.backend, caller, fields, crawl)
    return Picking(crawl, fields.get("entry", "").strip() or None, fields.get("visit", "")[:100])
