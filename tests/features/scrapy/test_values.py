import json
from collections import Counter, OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from zoneinfo import ZoneInfo

import pytest

scrapy = pytest.importorskip("scrapy")

from crawler.features.scrapy.engine.values import NotSerializable, ValueCodec  # noqa: E402

Point = namedtuple("Point", "x y")


class Size(Enum):
    SMALL = 1


@dataclass(frozen=True)
class Box:
    content: object


class Book(scrapy.Item):
    title = scrapy.Field()


@pytest.mark.parametrize(
    "value",
    [
        *(
            None,
            True,
            2**70,
            float("inf"),
            b"\xff",
            (1, [2]),
            {1},
            frozenset("a"),
            {"$": "tuple"},
            {(1, 2): 3},
        ),
        *(
            date(2031, 3, 1),
            time(1, 2),
            timedelta(1, 2),
            datetime(2031, 3, 1),
            datetime(2031, 3, 1, tzinfo=UTC),
        ),
        *(datetime(2031, 7, 1, tzinfo=ZoneInfo("Europe/Lisbon")), Decimal("1.50"), Point(1, 2), Size.SMALL),
        *(OrderedDict(a=1), Counter("aab"), defaultdict(list, a=[1]), Box(Book(title=(Box(None),)))),
    ],
    ids=repr,
)
def test_a_value_comes_back_with_its_type(value):
    values = ValueCodec(scrapy.Spider("s"), {})
    again = values.decode(json.loads(json.dumps(values.encode(value), allow_nan=False)))
    assert (again, type(again), repr(again)) == (value, type(value), repr(value))


def test_a_stored_value_cannot_name_just_any_class():
    with pytest.raises(NotSerializable):
        ValueCodec(scrapy.Spider("s"), {}).decode({"$": "object", "class": "decimal:Context", "value": {}})
