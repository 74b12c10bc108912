"""Tables, files and S3 objects as outputs of a definition."""

import json
from decimal import Decimal

import pytest

from crawler.errors import CheckFailed, Unavailable, UsageError
from tests.support.receivers import s3_server
from tests.support.server import Reply, html
from tests.support.stores import sql


def test_a_live_table_gets_rows_early_and_goes_back_if_the_run_is_held_back(
    site_in_each_store, store_url, monkeypatch
):
    site = site_in_each_store
    (site.folder / "shop.py").write_text(
        site.shop.spider(site.server.origin).replace(
            '"price": price,', '"price": float(price) if price[0].isdigit() else price,'
        )
    )
    url = store_url if "://" in store_url else f"sqlite://{store_url}"
    site.define("shop.py", output=f"{url}?table=products&live=true", item_key="sku")

    def table():
        return {sku: Decimal(str(price)) for sku, price in sql(site.store, "SELECT sku, price FROM products")}

    good = table()
    assert good == {sku: Decimal(price) for sku, price in site.shop.prices.items()}
    site.shop.prices = {"S1": "9.99", "JUNK": "1", "S2": "sold out"}
    site.client.seed("shop.py")
    # The results are stored, but the run is not judged yet.
    with monkeypatch.context() as patch:
        patch.setattr("crawler.service.watching.finish", lambda *_: None)
        patch.setattr(
            "crawler.frontier.redis.status.Status.has_ended",
            property(lambda status: status.state != "running" and not status.outbox),
        )
        site.crawl_queued()
    assert table() == good | {"S1": Decimal("9.99"), "JUNK": 1}
    with pytest.raises(CheckFailed):
        site.client.wait("shop")
    assert table() == good
    assert not isinstance(sql(site.store, "SELECT price FROM products")[0][0], str)


def test_an_output_that_fails_shows_why_and_catches_up_with_the_published_run(site):
    (folder := site.folder / "out").mkdir()
    site.define(output="out/shop.jsonl")
    folder.rename("away")
    folder.touch()
    for price in ("1.11", "2.22"):
        site.shop.prices["S1"] = price
        assert site.run() is None
    [output] = site.client.status()[0].outputs
    assert (output.runs_behind, "cannot write" in output.why_behind) == (2, True)
    folder.unlink()
    (site.folder / "away").rename(folder)
    site.step_until(lambda: "2.22" in (folder / "shop.jsonl").read_text())


def test_an_output_that_is_gone_gets_the_published_run_rather_than_a_broken_one(site):
    site.define(output="shop.jsonl")
    good = (site.folder / "shop.jsonl").read_text()
    (site.folder / "shop.jsonl").unlink()
    site.shop.price_class = "cost"
    assert isinstance(site.run(), CheckFailed)
    assert (site.folder / "shop.jsonl").read_text() == good
    site.client.seed("shop.toml", output="new.jsonl")
    site.crawl_queued()
    assert (site.folder / "new.jsonl").read_text() == good


@pytest.fixture(scope="module")
def s3():
    with s3_server() as client:
        yield client


def s3_url(s3, key, bucket="prices"):
    return f"s3://test:hunter/2@{bucket}/{key}?endpoint={s3.meta.endpoint_url}&region=us-east-1"


def objects(s3, prefix):
    listed = s3.list_objects_v2(Bucket="prices", Prefix=prefix).get("Contents", [])
    return {one["Key"]: s3.get_object(Bucket="prices", Key=one["Key"])["Body"].read() for one in listed}


def test_s3_gets_each_published_run_and_none_that_is_held_back(site, s3):
    site.define(output=[s3_url(s3, "shop/{date}/run {run}.csv"), s3_url(s3, "shop/latest.jsonl")])
    site.shop.price_class = "cost"
    assert isinstance(site.run(), CheckFailed)
    assert len(first := objects(s3, "shop/")) == 2
    site.shop.price_class, site.shop.prices["S1"] = "price", "9.99"
    site.run()
    found = objects(s3, "shop/")
    assert [name.rpartition("/")[2] for name in found] == ["run 1.csv", "run 3.csv", "latest.jsonl"]
    assert (b"9.99" in first["shop/latest.jsonl"], b"9.99" in found["shop/latest.jsonl"]) == (False, True)
    assert "hunter" not in json.dumps(site.client.status("shop").to_dict())


def test_s3_gets_the_items_files_beside_it(site, s3, serve):
    server = serve({"/": html("home"), "/a.txt": Reply("the file", type="text/plain")})
    (site.folder / "shop.py").write_text("def parse(page):\n    yield {'file': page.file('/a.txt')}\n")
    site.run(["shop.py", server.url()], name="shop")
    [written] = site.client.export("shop", s3_url(s3, "with-files/items.json"))
    assert (written.target, written.count) == ("s3://prices/with-files/items.json", 1)
    found = objects(s3, "with-files/")
    [item] = json.loads(found["with-files/items.json"])
    assert found[f"with-files/files/{item['file']}"] == b"the file"


def test_a_bucket_is_tried_before_any_page(site, s3):
    with pytest.raises(Unavailable, match="NoSuchBucket") as raised:
        site.client.seed("shop.toml", output=s3_url(s3, "items.csv", bucket="missing"))
    assert "hunter" not in str(raised.value)
    assert site.server.hits == []


@pytest.mark.parametrize(
    "output",
    [
        "s3://k:hunter2@prices",
        "s3://k:hunter2@prices/a/",
        "s3://k:hunter2@prices/{day}.csv",
        "s3://prices/a.csv?key=hunter2",
        "htps://a/hunter2",
        "-",
    ],
)
def test_a_mistake_in_an_output_is_named_without_its_secret(site, output):
    with pytest.raises(UsageError) as raised:
        site.client.seed("shop.toml", output=output)
    assert "hunter2" not in str(raised.value)
