"""Which pipelines must already have an item that an earlier one refuses in a replay."""

import pytest

pytest.importorskip("scrapy")

from crawler.scrapy_support.engine.pipeline_kinds import known_to_have_item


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
        ([MarksInRedis, SavesAWorkbook], []),
    ],
)
def test_a_pipeline_that_may_have_lost_the_item_is_not_passed_over(kinds, expected):
    pipelines = {kind.__name__: kind() for kind in kinds}
    assert known_to_have_item(pipelines, kinds[0].__name__) == {kind.__name__ for kind in expected}
