"""Pydantic models as items. They are recognised without importing Pydantic, which most spiders never use."""

from collections.abc import Iterable
from typing import Any


def is_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_fields_set__")


def dump_model(model: Any) -> object:
    """What the model's own JSON would hold, so its serializers, exclusions and secrets are respected."""
    return _with_sets_in_order(model, model.model_dump(mode="json"))


def in_order(members: Iterable[object]) -> list[object]:
    """A set's own order differs between processes, which would make equal items look changed."""
    return sorted(members, key=lambda one: (0, one) if isinstance(one, int | float) else (1, str(one)))


def _with_sets_in_order(value: Any, dumped: object) -> object:
    if isinstance(dumped, dict) and (is_model(value) or isinstance(value, dict)):
        fields = dict(iter(value)) if is_model(value) else value
        return {name: _with_sets_in_order(fields.get(name), one) for name, one in dumped.items()}
    if isinstance(dumped, list) and isinstance(value, set | frozenset):
        return in_order(dumped)
    if isinstance(dumped, list) and isinstance(value, list | tuple) and len(value) == len(dumped):
        return list(map(_with_sets_in_order, value, dumped))
    return dumped
