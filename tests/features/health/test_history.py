"""The verdicts on stored runs, in each kind of database."""

import json

import pytest

from crawler.engine.redirects import hop_id_after
from crawler.features.health import history
from crawler.model.coverage import Coverage
from crawler.model.file_links import ASSET_PARSER, FILE_PARSER, file_urls, placeholder
from crawler.options import Options
from crawler.spiders.items import item_json
from crawler.store.open_run import OpenRun
from tests.support.stores import page


def products(count, *, priced=None, first=1, **fields):
    priced = count if priced is None else priced
    return [
        page(first + n, json.dumps({"sku": n, "price": 0 if n < priced else " "}), **fields)
        for n in range(count)
    ]


def failures(count, reason, first=1001, **fields):
    return [
        page(first + n, outcome="failed", reason=reason, **{"parent": 1, "depth": 1, **fields})
        for n in range(count)
    ]


def redirects(targets, method="GET", first=2001):
    """A redirect to each target, and the page that it ends on."""
    for id, target in enumerate(targets, first):
        url = f"https://shop.test{target.format(id=id)}"
        yield page(id, reason="redirect", location=url, method=method)
        yield page(hop_id_after(id), sequence=id + 1000, url=url, parent=id)


@pytest.fixture
def add_run(store):
    """Stores the next run of the crawl "nightly", and returns it."""
    numbers = iter(range(1, 100))

    def add(*commits, complete=True, start="spider", is_reparse=False, **options):
        number = next(numbers)
        store.begin_run("nightly", number, run_id := f"run-{number}")
        store.write(run_id, commits)
        store.mark_complete(run_id, complete)
        coverage = Coverage.of(
            Options(**options),
            start,
            ended_on_budget=bool({"max_pages", "max_time"} & {*options}),
            is_reparse=is_reparse,
        )
        return OpenRun(store, "nightly", run_id, number, coverage=coverage)

    return add


def kinds(run):
    return [warning.kind for warning in history.health_of(run).warnings]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (products(50), []),
        (products(500), []),
        (products(40), []),
        (products(39), ["items_fell"]),
        (products(50, priced=45), []),
        (products(50, priced=44), ["field_fell"]),
        (products(50, parser="renamed"), []),
        ([page(1)], ["no_items"]),
        (products(45) + failures(5, "timeout"), []),
        (products(44) + failures(6, "timeout"), ["pages_failed"]),
        (products(44) + failures(30, "http_404"), []),
        (products(49) + failures(1, "missing_field"), ["pages_failed"]),
        (products(50) + list(redirects(["/members?next=/{id}"] * 10)), ["ended_on_one_page"]),
        (products(50) + list(redirects(["/item?id={id}"] * 10)), []),
        (products(50) + list(redirects(["/results"] * 10, method="POST")), []),
    ],
)
def test_a_run_is_warned_about_only_beyond_each_limit(store, add_run, second, expected):
    add_run(*products(50))
    assert kinds(add_run(*second)) == expected


@pytest.mark.parametrize("in_list", [False, True])
def test_a_field_whose_files_are_gone_is_not_filled(store, add_run, in_list):
    def product_with_image(**result):
        image = placeholder("https://shop.test/a.png")
        item = item_json({"image": [image] if in_list else image}, Options())
        (file_id,) = file_urls([item])
        return page(1, item), page(file_id, sequence=2, parser=FILE_PARSER, **result)

    add_run(*product_with_image(file="a.png"))
    assert kinds(add_run(*product_with_image(file="b.png"))) == []
    assert kinds(add_run(*product_with_image(outcome="failed", reason="http_404"))) == ["field_fell"]


def test_a_small_type_that_vanishes_is_noticed_beside_a_large_one(store, add_run):
    add_run(*products(100, parser="review"), *products(10, first=200, parser="product"))
    (warning,) = history.health_of(add_run(*products(100, parser="review"))).warnings
    assert warning.message.startswith('Items of the type "product" fell from 10 in run 1 to 0.')


def dead_seeds(count):
    return [
        page(3001 + n, url=f"https://dead-{n}.test/", outcome="failed", reason="dns") for n in range(count)
    ]


@pytest.mark.parametrize(
    ("commits", "expected"),
    [
        (products(10) + failures(10, "http_403"), ["pages_failed"]),
        (products(4) + failures(16, "parser_error"), ["pages_failed"]),
        (products(10, status=200) + failures(10, "timeout"), ["pages_failed"]),
        (products(20) + failures(3, "http_500") + failures(3, "http_502", 2001), ["pages_failed"]),
        (products(1) + failures(4, "parser_error"), ["pages_failed"]),
        (products(20) + failures(5, "http_500"), []),
        (products(1) + failures(2, "http_500"), []),
        (products(10) + failures(40, "http_404") + failures(40, "http_410", 2001), []),
        (products(10) + failures(40, "http_403", parser=ASSET_PARSER), []),
        (products(10) + dead_seeds(40), []),
        (products(10) + dead_seeds(40) + failures(5, "parser_error"), ["pages_failed"]),
        (products(1) + dead_seeds(40), ["pages_failed"]),
        (products(10) + products(5, first=101, reason="cut_short"), ["cut_short"]),
        (products(1, reason="cut_short"), []),
    ],
)
def test_a_first_run_is_judged_by_its_failures_and_its_pages_that_were_cut_short(add_run, commits, expected):
    assert kinds(add_run(*commits)) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (products(4), products(3), []),
        (products(5), products(3), []),
        (products(5), products(2), ["items_fell"]),
        (products(5), products(5, priced=4), []),
        (products(5, priced=1), products(5, priced=0), []),
        (products(20, priced=10), products(20, priced=7), []),
        (products(1), products(1, priced=0), ["field_fell"]),
    ],
)
def test_a_small_run_may_lose_a_little_by_chance(add_run, first, second, expected):
    add_run(*first)
    assert kinds(add_run(*second)) == expected


def test_a_field_that_empties_slowly_is_noticed_although_the_earlier_runs_are_pruned(store, add_run):
    found, previous = [], None
    for priced in (100, 91, 82, 73):
        found.append(kinds(run := add_run(*products(100, priced=priced))))
        if previous:
            store.delete_run(previous.id)
        previous = run
    assert found == [[], [], [], ["decline"]]


def test_a_run_that_ends_before_its_first_item_is_healthy_only_if_it_was_asked_to(add_run):
    assert kinds(add_run(page(1), complete=True, max_pages=1)) == []
    assert kinds(add_run(page(1))) == ["no_items"]


def test_a_first_trial_is_no_measure_for_the_first_full_run(add_run):
    refused = page(999, refusals=[("https://shop.test/jam", "not_included")])
    assert kinds(add_run(*products(5), refused, include=["/tea"])) == []
    health = history.health_of(add_run(*products(50, priced=20)))
    assert (health.is_healthy, health.baseline) == (True, None)


def test_a_run_that_excludes_a_little_is_no_trial_and_is_compared_with_the_last(add_run):
    history.health_of(add_run(*products(50)))
    health = history.health_of(add_run(*products(48, priced=0), exclude=["/tea"]))
    assert (health.is_trial, [warning.kind for warning in health.warnings]) == (False, ["field_fell"])


def test_fewer_seeds_are_a_trial_unless_the_same_spider_made_them(add_run):
    seeds = products(500)
    history.health_of(add_run(*seeds))
    assert history.health_of(add_run(*seeds[::5], start="other")).is_trial
    assert kinds(add_run(*seeds[::5])) == ["items_fell"]
    assert history.health_of(add_run(*products(100, first=1001), start="third")).is_trial


def test_a_pattern_that_excludes_nothing_does_not_make_a_fall_a_trial(add_run):
    history.health_of(add_run(*products(50)))
    assert kinds(add_run(*products(20), exclude=["/tea"])) == ["items_fell"]


@pytest.mark.parametrize(("size", "options"), [(5, {"max_pages": 5}), (100, {})])
def test_a_field_that_is_always_empty_holds_back_a_trial_and_a_wider_run_too(add_run, size, options):
    refused = page(999, refusals=[("https://shop.test/jam", "not_included")])
    history.health_of(add_run(*products(50), refused, include=["/tea"]))
    assert kinds(add_run(*products(size, priced=0), **options)) == ["field_fell"]


def test_one_page_in_place_of_all_is_noticed(add_run):
    def articles(text):
        return [page(n, json.dumps({"text": text(n), "url": n})) for n in range(1, 21)]

    history.health_of(add_run(*articles(str)))
    assert kinds(add_run(*articles(lambda n: "Back soon" if n > 1 else "Home"))) == ["same_value"]


def test_failures_that_creep_up_are_noticed(add_run):
    found = [kinds(add_run(*products(100 - n), *failures(n, "http_403"))) for n in range(0, 28, 4)]
    assert found == [[]] * 6 + [["decline"]]


def test_one_type_that_declines_slowly_is_noticed_beside_a_large_one(add_run):
    reviews = products(500, first=1001, parser="review")
    assert [kinds(add_run(*products(size), *reviews)) for size in (100, 90, 81, 73)][2:] == [[], ["decline"]]


def test_a_lower_depth_is_a_trial_even_if_it_leaves_out_as_many_links(add_run):
    refused = page(999, refusals=[("https://shop.test/next", "too_deep")])
    history.health_of(add_run(*products(50), refused, max_depth=5))
    assert history.health_of(add_run(*products(10), refused, max_depth=1)).is_trial


def test_a_spider_whose_seeds_change_daily_is_a_trial_only_once_after_an_edit(add_run):
    history.health_of(add_run(*products(30)))
    healths = [history.health_of(add_run(*products(3, first=day), start="edited")) for day in (101, 201)]
    assert [(health.is_trial, health.is_healthy) for health in healths] == [(True, True), (False, False)]


def test_a_trial_of_one_page_may_lack_what_only_most_pages_have(add_run):
    history.health_of(add_run(*products(50, priced=49)))
    assert kinds(add_run(*products(1, priced=0), max_pages=1)) == []


def test_a_peak_that_passes_is_no_decline(add_run):
    assert [kinds(add_run(*products(size))) for size in (50, 70, 58, 50, 49, 50, 50)] == [[]] * 7


def test_a_run_that_gets_less_far_in_its_time_is_healthy_up_to_a_point(add_run):
    found = [kinds(add_run(*products(size), max_time=60)) for size in (100, 60, 100, 20)]
    assert found == [[], [], [], ["items_fell"]]


def test_broken_and_unfinished_runs_are_never_compared_with(store, add_run):
    add_run(*products(50))
    add_run(*products(20))
    assert history.health_of(add_run(*products(5), complete=False)) is None
    health = history.health_of(add_run(*products(20)))
    assert (health.is_healthy, health.baseline.run) == (False, 1)


def test_dropping_the_last_healthy_run_does_not_make_the_next_broken_one_healthy(store, add_run):
    healthy, broken = add_run(*products(50)), add_run(*products(20))
    assert kinds(broken) == ["items_fell"]
    store.delete_run(healthy.id)
    assert kinds(add_run(*products(20))) == ["items_fell"]


def test_what_was_accepted_is_no_warning_in_the_next_run(store, add_run):
    changed = [*products(20, priced=5), *failures(9, "http_403"), *redirects(["/login"] * 9)]
    add_run(*products(50))
    assert len(history.accept(add_run(*changed)).warnings) == 4
    assert kinds(add_run(*changed)) == []


def test_a_run_is_judged_again_once_its_failures_have_been_retried(store, add_run):
    add_run(*products(50))
    second = add_run(*products(30), *failures(20, "timeout", first=31))
    assert kinds(second) == ["items_fell", "pages_failed"]
    store.write(second.id, [page(id, '{"sku": 1, "price": 1}', sequence=100 + id) for id in range(31, 51)])
    assert kinds(second) == []


def test_an_accepted_run_stays_so_after_a_retry_that_leaves_it_no_worse(store, add_run):
    add_run(*products(50))
    history.accept(second := add_run(*products(20), *failures(20, "timeout", first=31)))
    store.write(second.id, [page(31, '{"sku": 1, "price": 1}', sequence=100)])
    assert history.health_of(second).verdict == "accepted"


def test_a_run_that_missed_a_check_stays_unhealthy(store, add_run):
    first = add_run(*products(5))
    history.health_of(first, missed_checks=["too few"])
    assert kinds(first) == ["missed_check"]
    assert history.health_of(add_run(*products(5))).baseline is None


def test_an_unfinished_run_is_doubted_for_a_lost_session_but_not_for_having_few_items(store, add_run):
    add_run(*products(50))
    assert not history.doubts_about(add_run(*products(5), complete=False))
    expired = add_run(*products(5), *redirects(["/login"] * 5), complete=False)
    assert [doubt.kind for doubt in history.doubts_about(expired)] == ["ended_on_one_page"]


def plain_pages():
    return [page(n, json.dumps({"title": n, "price": "in the text"})) for n in range(1, 51)]


def test_a_reparse_with_another_extraction_is_a_trial_and_is_compared_with_its_like(add_run):
    assert kinds(add_run(*plain_pages())) == []
    trial = add_run(*products(20, priced=0), extract="product", is_reparse=True)
    assert (kinds(trial), history.health_of(trial).trial_of) == ([], 1)
    again = history.health_of(add_run(*products(20, priced=0), extract="product", is_reparse=True))
    assert again.comparison() == "Healthy: 20 items, against 20 in run 2, the last healthy trial."


def test_a_reparse_whose_extraction_finds_nothing_is_not_healthy(add_run):
    assert kinds(add_run(*plain_pages())) == []
    assert kinds(add_run(*map(page, range(1, 51)), extract="article", is_reparse=True)) == ["no_items"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_crawl_that_gains_or_loses_its_extraction_looks_broken_and_is_no_trial(add_run, order):
    (first, before), (second, after) = [(plain_pages(), None), (products(20), "product")][::order]
    assert kinds(add_run(*first, extract=before)) == []
    run = add_run(*second, extract=after)
    assert "field_fell" in kinds(run) and not history.health_of(run).is_trial
