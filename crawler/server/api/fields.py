"""The parameters and the parts of bodies that several routes have."""

from typing import Annotated, Any

from fastapi import Header, Query
from pydantic import ConfigDict, Field

from crawler.options import DECLARED, Declaration
from crawler.server.calls import Body
from crawler.service.callers.allowed_options import FOR_ANY_KEY, FOR_THE_OPERATOR

MAX_PAGE_BYTES = 4_000_000
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def _schema_of(declared: Declaration) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _JSON_TYPES[declared.kind]}
    if declared.choices:
        schema = {"enum": [*([True, False] if declared.kind is bool else []), *declared.choices]}
    return ({"type": "array", "items": schema} if declared.default == () else schema) | {
        "description": declared.help
    }


# The service checks these, so that its messages are the same as on the command line.
CrawlOptions = Annotated[
    dict[str, Any],
    Field(
        default_factory=dict,
        description=f"Only the operator's key may set {', '.join(FOR_THE_OPERATOR)}.",
        json_schema_extra={
            "properties": {name: _schema_of(DECLARED[name]) for name in FOR_ANY_KEY + FOR_THE_OPERATOR},
            "additionalProperties": False,
        },
    ),
]
RunNumber = Annotated[int | None, Field(ge=1, le=2**31 - 1)]
Run = Annotated[int | None, Query(ge=1, description="The number of a run.")]
Cursor = Annotated[str | None, Query(max_length=500, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="For a day, a request with the same key gets the same run."),
]


class StrictBody(Body):
    """A mistyped field is refused, since it would otherwise have no effect."""

    model_config = ConfigDict(extra="forbid")
