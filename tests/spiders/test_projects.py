import json
import sys
from pathlib import Path

import pytest

from crawler import CrawleryError, PageError, Request
from crawler.spiders.loading import find_spider, load_spider
from crawler.testing import page

PARSE = "\ndef parse(page): yield {'value': VALUE}"
USES_LIB = "from myproj.lib import VALUE" + PARSE


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def parse(spider, request=None):
    return spider.parse(request or Request("https://example.com/"), page(""))


def value(spider, request=None):
    return json.loads(parse(spider, request).items[0])["value"]


def on_a_worker(spider):
    return find_spider(spider.source, [spider.path.parent])


@pytest.mark.parametrize("has_init_files", [True, False])
@pytest.mark.parametrize(
    "code",
    [
        "from myproj.lib import VALUE",
        "import myproj.lib\nVALUE = myproj.lib.VALUE",
        "from myproj import lib\nVALUE = lib.VALUE",
        "from ..lib import VALUE",
        "from helpers import VALUE",
    ],
)
def test_a_spider_imports_its_project_and_an_edit_there_is_noticed(code, has_init_files):
    if has_init_files:
        write("myproj/__init__.py")
        write("myproj/spiders/__init__.py")
    write("myproj/lib.py", "from myproj.deep import VALUE")
    write("myproj/deep/__init__.py", "from .values import VALUE")
    write("myproj/deep/values.py", "VALUE = 1")
    write("myproj/spiders/helpers.py", "from myproj.lib import VALUE")
    old = load_spider(path := write("myproj/spiders/x.py", code + PARSE))
    assert value(on_a_worker(old)) == 1
    write("myproj/deep/values.py", "VALUE = 2")
    with pytest.raises(CrawleryError, match="different from the crawl's"):
        on_a_worker(old)
    assert (value(old), value(on_a_worker(load_spider(path)))) == (1, 2)
    assert "myproj" not in sys.modules


@pytest.mark.parametrize(("folder", "path"), [("myproj", "spiders/x.py"), ("myproj/spiders", "x.py")])
def test_the_command_may_run_inside_the_project(monkeypatch, folder, path):
    write("myproj/lib.py", "VALUE = 1")
    write("myproj/spiders/x.py", USES_LIB)
    monkeypatch.chdir(folder)
    assert value(find_spider(load_spider(Path(path)).source, [Path()])) == 1


def test_another_spider_of_the_project_may_change():
    write("myproj/lib.py", "VALUE = 1")
    spider = load_spider(write("myproj/spiders/x.py", USES_LIB))
    write("myproj/spiders/y.py", "not finished")
    assert value(on_a_worker(spider)) == 1


@pytest.mark.parametrize("name", ["myproj.py", "x.py"])
def test_a_spider_named_after_the_project_or_a_library_hides_neither_from_it(name):
    write("myproj/lib.py", "import humanize\nVALUE = humanize.intcomma(1000)")
    for other in ("humanize.py", "myproj.py"):
        write(f"myproj/spiders/{other}", "raise RuntimeError")
    assert value(load_spider(write(f"myproj/spiders/{name}", USES_LIB))) == "1,000"


@pytest.mark.parametrize("folder", ["humanize", "json"])
def test_a_folder_named_after_a_library_is_no_project(folder):
    code = "import humanize, json\nVALUE = json.dumps(humanize.intcomma(1000))"
    assert value(load_spider(write(f"{folder}/spiders/x.py", code + PARSE))) == '"1,000"'


def test_each_file_is_one_module_however_it_is_imported():
    write("myproj/spiders/helpers.py")
    code = "import helpers as a\nfrom . import helpers as b\nfrom myproj.spiders import helpers as c\n"
    assert value(load_spider(write("myproj/spiders/x.py", code + "VALUE = a is b is c" + PARSE))) is True


@pytest.mark.parametrize(("project", "source"), [("myproj", "myproj"), ("my-proj", "..")])
def test_another_worker_finds_a_parser_in_the_project(project, source):
    write(f"{project}/lib.py", "VALUE = 1" + PARSE)
    code = f"from {source} import lib\ndef parse(page): yield page.follow('a', lib.parse)"
    spider = load_spider(write(f"{project}/spiders/x.py", code))
    (request,) = parse(spider).requests
    assert value(on_a_worker(spider), Request.restore(request.url, request.extras())) == 1


def test_an_error_in_the_project_shows_its_line():
    write("myproj/lib.py", "def price():\n  return 1 / 0")
    path = write("myproj/spiders/x.py", "from myproj.lib import price\ndef parse(page): price()")
    with pytest.raises(PageError, match=r"lib.py line 2: ZeroDivisionError"):
        parse(load_spider(path))
    write("myproj/lib.py", "import myproj.missing")
    with pytest.raises(CrawleryError, match=r"lib.py line 1: .*No module named 'myproj.missing'"):
        load_spider(path)


def test_an_installed_project_stays_a_library_so_a_worker_needs_only_the_spiders_file(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    write("installed_project/lib.py", "VALUE = __name__")
    code = USES_LIB.replace("myproj", "installed_project")
    source = load_spider(write("installed_project/spiders/x.py", code)).source
    write("worker/x.py", code)
    assert value(find_spider(source, [Path("worker")])) == "installed_project.lib"


def test_a_project_that_only_the_calling_script_can_import_is_loaded_by_workers(monkeypatch, tmp_path):
    write("myproj/lib.py", "VALUE = 1")
    with monkeypatch.context() as script:
        script.syspath_prepend(tmp_path)
        spider = load_spider(write("myproj/spiders/x.py", USES_LIB))
    assert value(on_a_worker(spider)) == 1 and "myproj" not in sys.modules
