"""What each pipeline did with an item. A replay uses it to keep a pipeline from getting an item twice."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, Self


class Step(NamedTuple):
    """One pipeline's work on an item. A pipeline that raised an error has none."""

    # How many times the spider had been closed by then. A pipeline's work is finished once it has closed.
    closings: int
    # The item that it returned, encoded and in a list. The list is empty if the item had not changed.
    output: list[Any]
    # Why it dropped the item, if it did.
    drop_reason: str | None = None


@dataclass(slots=True)
class ItemHistory:
    # Hashes of the item as the spider gave it, and of its place: its page's body, its number, its fields.
    digest: int | None
    place: int
    # That item, encoded.
    item: Any
    # By the name of each pipeline.
    steps: dict[str, Step] = field(default_factory=dict)
    # It has passed them all, or one has dropped it.
    has_ended: bool = False

    @property
    def was_dropped(self) -> bool:
        return any(step.drop_reason is not None for step in self.steps.values())

    def to_json(self) -> list[Any]:
        return [self.digest, self.place, self.item, self.steps, self.has_ended]

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        digest, place, item, steps, has_ended = values
        return cls(digest, place, item, {name: Step(*step) for name, step in steps.items()}, has_ended)


def take_matching(histories: list[ItemHistory], new: ItemHistory) -> ItemHistory | None:
    """Remove and return the history of an equal item. An item may hold the time, so its place counts too."""
    equal = (n for n, one in enumerate(histories) if one.digest is not None and one.digest == new.digest)
    in_place = (n for n, one in enumerate(histories) if one.place == new.place)
    position = next(chain(equal, in_place), None)
    return None if position is None else histories.pop(position)
