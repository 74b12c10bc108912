import gc
import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from crawler import CrawleryError, PageError, Request
from crawler.spiders.loading import SpiderSource, find_spider, load_spider, site_spider
from crawler.testing import page

URL = "https://example.com/"
USES_HELPERS = "import helpers\ndef parse(page): yield {'value': helpers.VALUE}"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def parse(spider, request=None):
    return spider.parse(request or Request(URL), page(""))


def value(spider, request=None):
    return json.loads(parse(spider, request).items[0])["value"]


@pytest.mark.parametrize("name", ["crawler.py", "csv.py", "bs4.py", "my-shop.v2.py"])
def test_a_spider_may_have_any_name_even_that_of_what_it_imports(name):
    code = "import bs4, csv\nfrom crawler import Page\n"
    code += "def parse(page): yield {'value': [csv.QUOTE_ALL, bool(bs4.Tag)]}"
    assert value(load_spider(write(name, code))) == [1, True]


def test_neighbours_hide_nothing_from_the_rest_of_the_process():
    for name in ("tasks", "celeryconfig"):
        write(f"{name}.py", f"VALUE = 'my {name}'")
    write("crawler.py", "raise RuntimeError")
    path, before = list(sys.path), {name: sys.modules.get(name) for name in ("tasks", "celeryconfig")}
    code = "import crawler, tasks\nfrom celeryconfig import VALUE\n"
    code += "def parse(page): yield {'value': [tasks.VALUE, VALUE]}"
    assert value(load_spider(write("shop.py", code))) == ["my tasks", "my celeryconfig"]
    assert (sys.path, {name: sys.modules.get(name) for name in before}) == (path, before)


def test_two_spiders_keep_their_own_neighbours_even_when_imported_late():
    spiders = []
    for folder in "ab":
        write(f"{folder}/helpers.py", f"VALUE = '{folder}'")
        code = "def parse(page):\n  from helpers import VALUE\n  yield {'value': VALUE}"
        spiders.append(load_spider(write(f"{folder}/shop.py", code)))
    assert [value(spider) for spider in spiders] == ["a", "b"]


@pytest.mark.parametrize("marker", ["lib/__init__.py", "lib/notes.txt"])
def test_a_spider_may_import_a_package_beside_it(marker):
    write(marker, "")
    write("lib/a.py", "from . import b\nimport lib.b\nVALUE = b is lib.b")
    write("lib/b.py", "")
    spider = load_spider(write("shop.py", "import lib.a\ndef parse(page): yield {'value': lib.a.VALUE}"))
    assert value(spider) is True


def test_a_folder_of_data_does_not_hide_a_library():
    write("humanize/notes.txt", "")
    code = "import humanize\ndef parse(page): yield {'value': humanize.intcomma(1000)}"
    assert value(load_spider(write("shop.py", code))) == "1,000"


@pytest.mark.parametrize(
    "code",
    [
        "import helpers\ndef parse(page): yield page.follow('a', helpers.parse)",
        "from helpers import parse as detail\ndef parse(page): yield page.follow('a', detail)",
        "def parse(page):\n  import helpers\n  yield page.follow('a', helpers.parse)",
    ],
)
def test_another_worker_finds_a_parser_that_is_defined_beside_the_spider(code, tmp_path):
    write("helpers.py", "def parse(page): yield {'value': 'from helpers'}")
    spider = load_spider(write("shop.py", code))
    (request,) = parse(spider).requests
    elsewhere = find_spider(spider.source, [tmp_path])
    assert value(elsewhere, Request.restore(request.url, request.extras())) == "from helpers"


def test_a_message_can_name_only_the_spiders_own_functions():
    write("helpers.py", "import shutil\nVALUE = 1")
    spider = load_spider(write("shop.py", "import shutil\n" + USES_HELPERS))
    for name in ("shutil.which", "helpers.shutil.which", "../x.parse", "helpers", "nothing"):
        assert not spider.has_parser(name)


def test_a_decorated_parser_is_known_by_its_name_in_the_spider():
    code = (
        "def logged(f): \n  def inner(page): return f(page)\n  return inner\n@logged\ndef other(page): pass\n"
    )
    spider = load_spider(write("shop.py", code + "def parse(page): yield page.follow('a', other)"))
    assert parse(spider).requests[0].parser == "other"


def test_an_error_in_a_neighbour_shows_the_neighbours_line():
    write("helpers.py", "def price():\n  return 1 / 0")
    spider = load_spider(write("shop.py", "import helpers\ndef parse(page): helpers.price()"))
    with pytest.raises(PageError, match=r"helpers.py line 2: ZeroDivisionError.* \[return 1 / 0\]"):
        parse(spider)


@pytest.mark.parametrize("edited", ["shop.py", "helpers.py"])
def test_an_edit_that_keeps_size_and_time_is_noticed_and_loaded(edited, tmp_path):
    write("helpers.py", "VALUE = 1")
    old = load_spider(write("shop.py", USES_HELPERS.replace("VALUE", "VALUE * 1")))
    stat = os.stat(edited)
    write(edited, Path(edited).read_text().replace("1", "2"))
    os.utime(edited, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(CrawleryError, match="different from the crawl's"):
        find_spider(old.source, [tmp_path])
    new = find_spider(load_spider(Path("shop.py")).source, [tmp_path])
    assert (value(old), value(new)) == (1, 2)
    assert not list(tmp_path.rglob("*.pyc"))


def test_a_spider_that_is_no_longer_used_leaves_no_module():
    write("helpers.py", "VALUE = 1")
    gc.collect()
    before = set(sys.modules)
    spider = load_spider(write("shop.py", USES_HELPERS))
    added = {name for name in set(sys.modules) - before if "helpers" in name or "shop" in name}
    assert len(added) == 2
    del spider
    gc.collect()
    assert not added & set(sys.modules)


@pytest.mark.parametrize("copy", ["worker/spiders/shop.py", "worker/shop.py"])
def test_a_worker_finds_its_own_copy_whatever_the_line_ends(copy):
    source = load_spider(write("spiders/shop.py", "def parse(page):\n  yield {'value': __file__}")).source
    assert source.name == "spiders/shop.py"
    write(copy, "def parse(page):\r\n  yield {'value': __file__}")
    travelled = SpiderSource(**json.loads(json.dumps(asdict(source))))
    assert value(find_spider(travelled, [Path("empty"), Path("worker")])).endswith(copy)


def test_a_worker_never_loads_from_outside_its_folders(tmp_path):
    source = load_spider(write("shop.py", "def parse(page): pass")).source
    Path("worker").mkdir()
    Path("worker/link.py").symlink_to(tmp_path / "shop.py")
    for name in ("../shop.py", str(tmp_path / "shop.py"), "link.py", "shop.py"):
        with pytest.raises(CrawleryError, match="is missing from worker"):
            find_spider(replace(source, name=name), [Path("worker")])


def test_a_worker_says_why_it_cannot_import_the_spider(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "1")
    source = load_spider(write("shop.py", "import os\nos.environ['SHOP_KEY']\ndef parse(page): pass")).source
    monkeypatch.delenv("SHOP_KEY")
    with pytest.raises(CrawleryError, match=r"not importable on this worker: shop.py line 2: KeyError"):
        find_spider(source, [tmp_path])


def test_a_spec_and_the_built_in_spider_need_no_file_on_a_worker():
    source = load_spider(write("shop.toml", "pages.home.fields.value = { type = 'url' }")).source
    assert value(find_spider(source, [])) == URL
    assert find_spider(site_spider().source, []).source.kind == "site"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\ndef parse(page)\n  pass", "shop.py line 2: SyntaxError: expected ':'"),
        ("import not_installed_here", "shop.py line 1: ModuleNotFoundError"),
        ("import sys\nsys.exit()", "shop.py line 2: SystemExit"),
        ("\0", "shop.py: .*null bytes"),
        ("x = 1", "shop.py is not a spider"),
        ("start_urls = []\ndef parse(page): pass", 'did you mean "start"'),
        ("start = []\noptions = {'rat': 1}", 'shop.py: unknown option "rat"; did you mean "rate"'),
        ("start = []\noptions = [1]", "options must be a dict"),
        ("start = []\ndef on_error(error): pass", r"must be a function on_error\(request, error\)"),
        ("async def parse(page): pass", "plain def"),
    ],
)
def test_a_spider_that_cannot_run_gets_one_clear_message(code, message):
    with pytest.raises(CrawleryError, match=message):
        load_spider(write("shop.py", code))


def test_a_mistyped_path_gets_a_suggestion():
    write("shop.py", "")
    with pytest.raises(CrawleryError, match=r'no spider at shops.py; did you mean "shop.py"'):
        load_spider(Path("shops.py"))
