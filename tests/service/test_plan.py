import pytest

from crawler.errors import UsageError
from crawler.export.formats import FORMATS
from crawler.service.definition import Definition
from crawler.service.plan import make_plan


@pytest.fixture(autouse=True)
def _spiders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    for path in ("shop.py", "old/shop.py"):
        (tmp_path / path).write_text(
            "def start(size='s'):\n yield 'https://shop.test/'\ndef parse(page): ..."
        )


def name_of(*targets, **more):
    return make_plan(Definition(targets, **more)).name


def test_a_home_page_and_a_spider_in_this_folder_get_plain_names():
    assert name_of("https://shop.test") == name_of("shop.test") == "shop.test"
    assert name_of("shop.py") == name_of("./shop.py") == "shop"


def test_a_sites_products_are_another_crawl_than_its_pages():
    assert name_of("https://shop.test", options={"extract": "product"}) == "shop.test-products"


def test_a_spec_names_its_crawl_as_a_spider_does(tmp_path):
    (tmp_path / "shop.toml").write_text('start = ["https://shop.test/"]\n[pages.home]\nfields.title = "h1"')
    assert name_of("shop.toml") == "shop"


def test_different_targets_get_different_readable_names():
    names = [
        name_of("https://shop.test/"),
        name_of("http://shop.test/"),
        name_of("https://shop.test:8443/"),
        name_of("https://shop.test/sale"),
        name_of("https://shop.test/", "https://two.test/"),
        name_of("shop.py"),
        name_of("old/shop.py"),
        name_of("shop.py", "https://shop.test/sale"),
        name_of("shop.py", arguments={"size": "m"}),
        name_of("shop.py", arguments={"size": "l"}),
    ]
    assert len(set(names)) == len(names)
    assert all(name.startswith("shop") for name in names)


def test_the_order_of_the_targets_does_not_change_the_name():
    assert name_of("https://a.test/", "https://b.test/") == name_of("https://b.test/", "https://a.test/")


def test_a_name_holds_no_credentials():
    assert name_of("https://ann:hunter2@shop.test/") == "shop.test"


@pytest.mark.parametrize(
    ("target", "advice"),
    [("pages.jsonl", "-o pages.jsonl"), ("out.csv.gz", "-o out.csv.gz"), ("URLS.TXT", "--seeds URLS.TXT")],
)
def test_a_files_name_is_not_crawled_as_a_host(target, advice):
    with pytest.raises(UsageError, match=advice):
        name_of("https://shop.test/", target)


@pytest.mark.parametrize("extension", FORMATS)
def test_an_output_that_lacks_its_flag_is_not_crawled_as_a_host(extension):
    with pytest.raises(UsageError, match=f"use -o items{extension}"):
        name_of("https://shop.test/", f"items{extension}")


def test_an_error_rate_without_a_bloom_filter_is_refused():
    with pytest.raises(UsageError, match="add --dedup bloom"):
        make_plan(Definition.of("https://shop.test/", bloom_error_rate=0.01))
