"""The console marks a field as fallen where the verdict does."""

from types import SimpleNamespace

import pytest

from crawler.features.health.field_checks import fields_fell
from crawler.model.figures import Figures, ItemFigures
from crawler.model.health import Baseline, Health, HealthWarning
from crawler.service.console import health


def figures(count, filled, type="product"):
    return Figures({"parse": count}, {type: ItemFigures(count, {"price": filled})}, {}, "", 0, "")


@pytest.mark.parametrize(
    ("before", "now", "has_fallen"),
    [
        (figures(100, 100), figures(100, 85), True),
        (figures(100, 10), figures(100, 5), False),
        (figures(4, 4), figures(4, 3), False),
        (figures(100, 100), figures(100, 100, "renamed"), False),
    ],
)
def test_the_mark_agrees_with_the_verdict(monkeypatch, before, now, has_fallen):
    baseline = Baseline(1, before)
    monkeypatch.setattr(health, "stored_healths", lambda *_: [Health(2, now, (), baseline, 0)])
    _, fields = health.field_histories(SimpleNamespace(store=None, crawl="shop", number=2))
    assert any(field.has_fallen for field in fields) == any(fields_fell(now, baseline)) == has_fallen


def test_every_field_has_fallen_in_a_run_that_is_held_back_for_having_no_item(monkeypatch):
    empty = Figures({"parse": 1}, {}, {}, "", 0, "")
    verdict = Health(2, empty, (HealthWarning("no_items", ""),), Baseline(1, figures(50, 50)), 0)
    monkeypatch.setattr(health, "stored_healths", lambda *_: [verdict])
    _, [field] = health.field_histories(SimpleNamespace(store=None, crawl="shop", number=2))
    assert field.has_fallen
