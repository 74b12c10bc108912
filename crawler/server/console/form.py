"""The form that makes a crawl or edits one, and its preview."""

from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from crawler.server.calls import TheBackend, TheCaller, fetching
from crawler.server.console import form_fields
from crawler.server.console.calls import Fields, Text, TheCrawl, TheFields
from crawler.server.console.rendering import go_to, path_to, render
from crawler.service.callers.allowed_options import limits_of
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import CrawlRequest, shown_definition
from crawler.service.callers.given_spiders import offered_spiders
from crawler.service.callers.keys import Caller
from crawler.service.console import editing
from crawler.service.console.preview import preview
from crawler.service.console.run_report import jobs_of
from crawler.service.console.sample import is_sample

router = APIRouter()

Texts = Annotated[list[str], Query(default_factory=list, max_length=200)]


@router.get("/new")
def new_form(
    request: Request,
    backend: TheBackend,
    caller: TheCaller,
    field: Texts,
    value: Texts,
    url: Annotated[str, Query(max_length=8000)] = "",
    job: Text = "",
    entry: Annotated[str, Query(max_length=8000)] = "",
    unit: Text = "",
) -> Response:
    """The parameters fill the form in, so that a picker's URL can be shared."""
    caller.require_writing()
    values = form_fields.default_values(backend.options) | {"urls": url, "entry": entry, "unit": unit}
    values |= {"job": job} if job in form_fields.JOBS else {}
    # A link on another site must not make the server fetch a page, so the picker then waits for a click.
    values["shows_page"] = form_fields.as_typed(
        request.headers.get("Sec-Fetch-Site") in ("same-origin", "none")
    )
    return _render_form(request, backend, caller, values, picked=[*zip(field, value, strict=False)])


@router.get("/crawls/{name}/edit")
def edit_form(request: Request, backend: TheBackend, caller: TheCaller, crawl: TheCrawl) -> Response:
    saved = crawl.definition
    values = form_fields.values_of_schedule(jobs_of(backend, crawl.name, crawl.latest)[0])
    if not (saved and crawl.may_change and editing.can_be_edited(saved)) or is_sample(saved):
        definition = shown_definition(backend, crawl.name) if saved else None
        return render(
            request,
            "definition.html",
            crawl=crawl,
            definition=definition,
            is_sample=is_sample(saved),
            values=values,
            form=form_fields,
        )
    values |= form_fields.values_of(shown_definition(backend, crawl.name), backend.options)
    values["notify_on"] = "changed" if any(one.tells_changes for one in saved.destinations) else "broken"
    values |= {"edited": crawl.name, "version": editing.version_of(saved)}
    return _render_form(
        request,
        backend,
        caller,
        values,
        crawl=crawl,
        has_secrets=editing.has_secrets(saved),
        destinations=saved.destinations,
        is_of_another_key=editing.is_of_another_key(backend, caller, crawl.name),
    )


def _render_form(
    request: Request, backend: Backend, caller: Caller, values: dict[str, str], **more: Any
) -> Response:
    offered = form_fields.offered_options(is_operator=caller.is_operator)
    further = [one for one in offered if one.name not in form_fields.USUAL_OPTIONS]
    context: dict[str, Any] = {"crawl": None, "has_secrets": False, "destinations": [], "picked": []} | more
    return render(
        request,
        "form.html",
        values=values,
        form=form_fields,
        declared={one.name: one for one in offered},
        groups={group: [*some] for group, some in groupby(further, lambda one: one.group)},
        # The server's own headers may be secret.
        defaults={one.name: getattr(backend.options, one.name) for one in offered if one.name != "header"}
        | limits_of(backend, caller),
        spiders=sorted(offered_spiders(backend)),
        **context,
    )


def _complete_request(backend: Backend, caller: Caller, fields: Fields) -> CrawlRequest:
    request = form_fields.read_request(fields, backend.options, is_operator=caller.is_operator)
    form_fields.check_is_complete(fields, request)
    return request


def request_to_try(backend: Backend, caller: Caller, fields: Fields, request: CrawlRequest) -> CrawlRequest:
    """When a crawl is being edited, the preview and the picker use its saved login too."""
    if not (name := fields.get("edited")):
        return request
    return editing.with_saved_secrets(backend, caller, name, request, form_fields.read_edit(fields))


@router.post("/new")
def create_crawl(request: Request, backend: TheBackend, caller: TheCaller, fields: TheFields) -> Response:
    crawl, timing, starts = (
        _complete_request(backend, caller, fields),
        form_fields.read_timing(fields),
        "start" in fields,
    )
    name = editing.create(backend, caller, fields.get("name", "").strip(), crawl, timing, starts=starts)
    return go_to(request, path_to("crawls", name), None if starts else "Saved.")


@router.post("/crawls/{name}/edit")
def edit_crawl(
    request: Request, backend: TheBackend, caller: TheCaller, name: str, fields: TheFields
) -> Response:
    crawl, timing, starts = (
        _complete_request(backend, caller, fields),
        form_fields.read_timing(fields),
        "start" in fields,
    )
    editing.change(backend, caller, name, crawl, timing, form_fields.read_edit(fields), starts=starts)
    return go_to(
        request, path_to("crawls", name), None if starts else "Saved. This holds from the next run on."
    )


@router.post("/crawls/{name}/schedule")
def set_schedule(
    request: Request, backend: TheBackend, caller: TheCaller, name: str, fields: TheFields
) -> Response:
    editing.set_timing(backend, caller, name, form_fields.read_timing(fields))
    return go_to(request, path_to("crawls", name), "Saved.")


@router.post("/preview")
async def preview_items(
    request: Request, backend: TheBackend, caller: TheCaller, fields: TheFields
) -> Response:
    def answer() -> Response:
        crawl = request_to_try(backend, caller, fields, _complete_request(backend, caller, fields))
        return render(request, "preview.html", preview=preview(backend, caller, crawl))

    return await fetching(answer)
