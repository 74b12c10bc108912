"""Which pipelines must already have an item that an earlier one refuses in a replay."""

import pytest

pytest.importorskip("scrapy")

from crawler.features.scrapy.engine.pipeline_kinds import (
    empties_its_table,
    known_to_have_item,
    writes_only_to_database,
)


class LooksUp:
    def process_item(self, item):
        return self.session.query(item)


class MarksInRedis:
    def process_item(self, item):
        return self.redis.sadd("seen", item)


class Commits:
    def process_item(self, item):
        self.session.add(item)
        self.session.commit()


class InsertsThroughAMethod:
    def process_item(self, item):
        self.store(item)

    def store(self, item):
        self.cursor.execute("INSERT OR IGNORE INTO items VALUES (?)", item)

    def close_spider(self):
        self.connection.close()


class CommitsAtClose(InsertsThroughAMethod):
    def close_spider(self):
        self.connection.commit()


class CommitsOnASignal(InsertsThroughAMethod):
    def open_spider(self):
        self.crawler.signals.connect(self.finish, "spider_closed")

    def finish(self):
        self.connection.commit()


class HasItsStatementApart:
    INSERT = "insert into items values (?)"

    def process_item(self, item):
        self.retrying(lambda: self.cursor.execute(self.INSERT, item))


class Batches:
    def process_item(self, item):
        self.waiting.append(item)

    def flush(self):
        self.collection.insert_many(self.waiting)

    def close_spider(self):
        self.flush()


class SavesAWorkbook:
    def process_item(self, item):
        self.sheet.append(item)

    def close_spider(self):
        self.workbook.save("items.xlsx")


class SavesAModel:
    def process_item(self, item):
        self.model(**item).save()


class OnlyMakesItsTable:
    def open_spider(self):
        self.connection.commit()

    def process_item(self, item):
        self.count += 1


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ([LooksUp, Commits, InsertsThroughAMethod], [Commits, InsertsThroughAMethod]),
        ([LooksUp, Batches, OnlyMakesItsTable], [Batches]),
        ([LooksUp, Commits, Batches, CommitsAtClose, SavesAWorkbook], [Commits]),
        ([LooksUp, SavesAWorkbook], []),
        ([LooksUp, SavesAModel], [SavesAModel]),
        ([MarksInRedis, Commits], [Commits]),
        ([MarksInRedis, Batches], []),
        ([MarksInRedis, CommitsOnASignal, HasItsStatementApart], [HasItsStatementApart]),
        ([MarksInRedis, SavesAWorkbook], []),
    ],
)
def test_a_pipeline_that_may_have_lost_the_item_is_not_passed_over(kinds, expected):
    pipelines = {kind.__name__: kind() for kind in kinds}
    assert known_to_have_item(pipelines, kinds[0].__name__) == {kind.__name__ for kind in expected}


class ClearsItsOwnRows(Commits):
    def open_spider(self):
        self.clear()

    def clear(self):
        self.cursor.execute(f"delete from {self.table} where spider = ?", [self.name])


class ReplacesEachRow:
    def process_item(self, item):
        self.cursor.execute("delete from items where id = ?", item)
        self.cursor.execute("insert into items values (?)", item)


class AlsoKeepsAFile(Commits):
    def process_item(self, item):
        self.writer.writerow(item)


def test_only_a_pipeline_that_removes_rows_as_it_opens_begins_empty():
    assert [empties_its_table(kind()) for kind in (ClearsItsOwnRows, ReplacesEachRow, Commits)] == [
        True,
        False,
        False,
    ]


def test_a_pipeline_that_also_puts_items_in_a_file_is_told_apart():
    kinds = (Commits, AlsoKeepsAFile, SavesAWorkbook)
    assert [writes_only_to_database(kind()) for kind in kinds] == [True, False, False]
