"""A table in the user's own database, of each kind, is kept equal to a run."""

import json
from decimal import Decimal

import pytest

import crawler
from crawler.errors import Conflict, CrawleryError, UsageError
from crawler.export.table import sync
from crawler.export.table.address import read_address
from crawler.model.item import Item
from crawler.model.record import StoreError
from crawler.service import outputs
from crawler.store.publishing import publish
from crawler.store.snapshots import snapshot
from tests.support.stores import page, sql


@pytest.fixture
def target(store):
    """The table is in the store's own database, as many users would have it."""
    return f"{store.url}?table=products"


@pytest.fixture
def export(store, target):
    """Publishes a run with these commits, and writes it to the table."""
    ids = [None]

    def write(*commits, crawl="nightly"):
        ids.append(f"night-{len(ids)}")
        store.begin_run(crawl, len(ids), ids[-1])
        store.write(ids[-1], commits)
        store.mark_complete(ids[-1], True)
        publish(store, ids[-1], "healthy", ids[-2], keeps_unreached=True)
        with snapshot(store, ids[-1]) as run:
            return sync.write(target, run, print, may_remove=True)

    return write


def items(id, *values, parent=1):
    return page(id, *map(json.dumps, values), parent=None if id == 1 else parent)


def failing(id, status):
    return page(id, outcome="failed", reason=f"http_{status}", status=status, parent=1)


def column(store, name):
    return [value for (value,) in sql(store, f'SELECT "{name}" FROM products ORDER BY _url, 1')]


def test_columns_are_typed_and_come_with_a_fields_first_value(store, export):
    export(items(1, {"Price (€)": 19.9, "stock": 3, "new": True, "tags": ["a"], "code": "007", "note": None}))
    [(price, stock, new, tags, code)] = sql(store, "SELECT price_, stock, new, tags, code FROM products")
    assert (Decimal(str(price)), stock, new, code) == (Decimal("19.9"), 3, True, "007")
    assert tags in (["a"], '["a"]')
    export(items(1, {"note": 5}))
    assert sql(store, "SELECT note, stock FROM products") == [(5, None)]


def test_a_column_is_widened_with_the_rows_that_stay(store, export):
    export(items(1, {"size": 1, "on": True}), items(2, {"size": 2, "on": False}, parent=None))
    sql(store, "CREATE INDEX by_size ON products (size)")
    export(items(1, {"size": 1.5}))
    assert column(store, "size") == [Decimal("1.5"), 2]
    export(items(1, {"size": "007", "on": "maybe"}))
    assert (column(store, "size"), column(store, "on")) == (["007", "2"], ["maybe", "false"])
    sql(store, "DROP INDEX by_size")


def test_a_row_is_removed_only_on_evidence(store, export, capsys):
    export(
        items(1), items(2, {"n": 2}), items(3, {"n": 3}), items(4, {"n": 4}), items(5, {"n": 5}, parent=None)
    )
    export(items(1), items(2, {"n": 20}), failing(3, 500), failing(4, 404))
    assert column(store, "n") == [20, 3, 5]
    export(items(1), items(2, {"n": 20}))
    assert column(store, "n") == [20, 5]
    assert "also keeps 1 row that" in capsys.readouterr().out


def test_an_item_that_moves_off_a_failed_listing_is_not_doubled(store, export):
    def named(names):
        return [{"name": name} for name in names]

    export(items(1, *named("abc")), items(2, *named("def")))
    export(items(1, *named("abcd")), failing(2, 500))
    assert column(store, "name") == list("abcdef")


def test_a_users_column_follows_its_key_and_is_never_written(store, export):
    def product(id, **fields):
        return page(id, Item.of(json.dumps(fields), key="a" * 32), parent=1)

    export(items(1), product(2, price=1))
    sql(store, "ALTER TABLE products ADD COLUMN note text")
    sql(store, "UPDATE products SET note = 'mine'")
    export(items(1), product(3, price=2, note="the site's"))
    assert sql(store, "SELECT price, note, note_2 FROM products") == [(2, "mine", "the site's")]


def test_a_row_that_has_not_changed_is_not_written(store, export):
    export(items(1, {"n": 1, "tags": ["a"]}), items(2, {"n": 2}))
    if store.url.startswith("sqlite"):
        sql(store, "CREATE TABLE written (n)")
        sql(
            store,
            "CREATE TRIGGER noted AFTER UPDATE ON products BEGIN INSERT INTO written VALUES (new.n); END",
        )
    else:
        [(first,)] = sql(store, "SELECT DISTINCT xmin::text FROM products")
        sql(store, f"CREATE VIEW written AS SELECT n FROM products WHERE xmin::text != '{first}'")
    export(items(1, {"n": 1, "tags": ["a"]}), items(2, {"n": 3}))
    assert sql(store, "SELECT n FROM written") == [(3,)]


def test_text_from_pages_stays_text(store, export):
    names = ['x"); DROP TABLE products; --', "100%s :a ?", "_key", "xmin", "A", "a", "", "é" * 80, "é" * 81]
    export(items(1, dict.fromkeys(names, "'\0\ud800\\N\t%s") | {"deep": {"\0": ["\ud800"]}}))
    [(_, _, _, *texts, deep)] = sql(store, "SELECT * FROM products")
    assert texts == ["'\ufffd\ufffd\\N\t%s"] * len(names)
    assert (json.loads(deep) if isinstance(deep, str) else deep) == {"\ufffd": ["\ufffd"]}


def test_an_export_that_fails_changes_nothing(store, export):
    export(items(1, {"n": 1}), items(2, {"n": 2}))
    sql(store, "CREATE UNIQUE INDEX one_of_each ON products (n)")
    with pytest.raises(StoreError, match="cannot write to the database"):
        export(items(1, {"n": 5, "more": 1}, {"n": 5}))
    assert [row[3:] for row in sql(store, "SELECT * FROM products ORDER BY n")] == [(1,), (2,)]
    with pytest.raises(CrawleryError, match="over 1,000 different fields"):
        export(items(1, dict.fromkeys(map(str, range(1001)), 1)))


def test_an_export_that_another_overtakes_still_knows_that_ones_rows(store, export, monkeypatch):
    def overtaken(rows):
        monkeypatch.undo()
        export(items(1, {"n": 1}), items(2, {"n": 2}))
        return sync.infer_columns(rows)

    export(items(1, {"n": 1}))
    monkeypatch.setattr(sync, "infer_columns", overtaken)
    export(items(1, {"n": 1}))
    assert column(store, "n") == [1]


def test_a_users_required_column_does_not_stop_rows_from_changing(store, export):
    export(items(1, {"n": 1}))
    sql(store, "ALTER TABLE products ADD COLUMN mine text NOT NULL DEFAULT 'x'")
    if not store.url.startswith("sqlite"):
        sql(store, "ALTER TABLE products ALTER COLUMN mine DROP DEFAULT")
    export(items(1, {"n": 2}))
    assert sql(store, "SELECT n, mine FROM products") == [(2, "x")]


def test_only_the_crawl_that_made_a_table_may_write_it(store, export, target):
    sync.check(target, "nightly")
    assert not sync.exists(target, "nightly")
    export(items(1, {"n": 1}))
    with pytest.raises(Conflict, match='belongs to the crawl "nightly"'):
        sync.check(target, "other")
    sql(store, "DROP TABLE products")
    export(items(1, {"m": 1}), crawl="other")
    assert column(store, "m") == [1]
    sql(store, "DROP TABLE products")
    sql(store, "CREATE TABLE products (m integer)")
    with pytest.raises(Conflict, match="no export made it"):
        export(items(1, {"m": 1}), crawl="other")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("postgresql://u:p@h/d?table=t", "postgresql://u:p@h/d"),
        ("postgres://h/d?table=t&sslmode=require", "postgres://h/d?sslmode=require"),
        ("postgresql://h/d?sslmode=require&table=t", "postgresql://h/d?sslmode=require"),
        ("sqlite:////srv/a.db?table=t", "sqlite:////srv/a.db"),
    ],
)
def test_the_table_is_taken_out_of_the_url(given, url):
    assert (read_address(given).database_url, read_address(given).table) == (url, "t")


@pytest.mark.parametrize(
    "given",
    [
        "postgresql://u:hunter2@h/d",
        "postgresql://h/d?table=a;password=hunter2",
        "postgresql:/u:hunter2@h/d?table=a",
        " postgresql://u:hunter2@h/d?table=a",
        "mysql://u:hunter2@h/d?table=a",
        "sqlite://a.db?table=t",
    ],
)
def test_a_mistake_in_the_url_is_named_without_its_password(given):
    with pytest.raises(UsageError, match="table=") as caught:
        outputs.check("shop", [given])
    assert "hunter2" not in str(caught.value)


def test_a_crawl_without_a_name_cannot_have_a_table(tmp_path):
    with pytest.raises(UsageError, match="name="):
        crawler.crawl("http://127.0.0.1:1", output=f"sqlite://{tmp_path}/a.db?table=t")
