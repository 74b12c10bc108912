"""Lists that drop, reuse or replace their rows give every row once, in order."""

import json
import random

import pytest

from crawler.browser import scroll_and_click
from crawler.options import Options
from crawler.parsing.page import Page
from tests.support.rendering import render
from tests.support.server import html, text

NUMBERED = [f"Row {number}" for number in range(45)]
FEW_VALUES = random.Random(1).choices(["ant", "bee", "cat"], k=45)
ALL_EQUAL = ["Same"] * 45

# Each of these lists has rows of 60 pixels in `box`, and `draw` shows those from `first` to `last`.
WINDOW = """
const scroller = getComputedStyle(box).overflowY === "auto" ? box : document.scrollingElement;
function redraw() {
  const first = Math.floor(scroller.scrollTop / 60);
  draw(first, Math.min(rows.length, first + Math.ceil(scroller.clientHeight / 60) + 1));
}
addEventListener("scroll", redraw, true);
redraw();"""
TRACK = '<div id=list style="position: relative; height: 2700px"></div>'
PLACED = (
    '`<p class=row style="position: absolute; margin: 0; height: 60px; top: ${at * 60}px">${label(at)}</p>`'
)
VIRTUAL_LISTS = {
    "drawn afresh": (
        TRACK,
        f"const draw = (first, last) => list.innerHTML = range(first, last).map(at => {PLACED}).join('');",
    ),
    "reused in a ring": (
        TRACK,
        """list.innerHTML = '<p class=row style="position: absolute; margin: 0; height: 60px">'.repeat(14);
        function draw(first, last) {
          for (const row of list.children) row.style.top = "-9999px";
          for (const at of range(first, last)) {
            list.children[at % 14].textContent = rows[at];
            list.children[at % 14].style.top = `${at * 60}px`;
          }
        }""",
    ),
    "reused in a moving wrapper": (
        '<div style="height: 2700px"><div id=list></div></div>',
        """function draw(first, last) {
          list.style.transform = `translateY(${first * 60}px)`;
          while (list.children.length > last - first) list.lastChild.remove();
          while (list.children.length < last - first)
            list.insertAdjacentHTML("beforeend", '<div class=row style="height: 60px"></div>');
          for (const at of range(first, last))
            if (list.children[at - first].textContent !== rows[at])
              list.children[at - first].textContent = rows[at];
        }""",
    ),
    "a table with spacers": (
        "<div id=list></div>",
        """const spacer = count => `<tr style="height: ${count * 60}px"></tr>`;
        const cells = at => `<tr style="height: 60px"><td>Berth<td class=row>${rows[at]}`;
        const draw = (first, last) => list.innerHTML = "<table cellspacing=0>" + spacer(first)
          + range(first, last).map(cells).join("") + spacer(rows.length - last);""",
    ),
    "emptied out of sight": (
        "<div id=list></div>",
        """list.innerHTML = '<section style="height: 60px"></section>'.repeat(rows.length);
        const draw = (first, last) => [...list.children].forEach((shell, at) =>
          shell.innerHTML = at >= first && at < last ? `<b class=row>${rows[at]}</b>` : "");""",
    ),
    "placeholders while it moves": (
        TRACK,
        f"""let timer;
        function draw(first, last) {{
          const fill = label => list.innerHTML = range(first, last).map(at => {PLACED}).join("");
          fill(at => `Loading ${{at}}`);
          clearTimeout(timer);
          timer = setTimeout(fill, 150, label);
        }}""",
    ),
}

# Each of these pagers shows the rows of `shown()` in `box`.
PAGERS = {
    "drawn afresh": "list.innerHTML = shown().map(row => `<p class=row>${row}</p>`).join('')",
    "reused": """while (list.children.length > shown().length) list.lastChild.remove();
        shown().forEach((row, at) => {
          if (!list.children[at]) list.insertAdjacentHTML("beforeend", "<p class=row></p>");
          if (list.children[at].textContent !== row) list.children[at].textContent = row;
        })""",
    "a whole table": """list.innerHTML = `<h2>Page ${page + 1}</h2><table><tr><th>Name</tr>`
        + shown().map(row => `<tr><td>Berth<td class=row>${row}`).join("")""",
    "after a spinner": """list.innerHTML = "<i>Loading</i>";
        const items = shown().map(row => `<li class=row>${row}`).join("");
        setTimeout(() => list.innerHTML = `<ul>${items}</ul>`, 300)""",
}


@pytest.fixture(autouse=True)
def _shorter_end(monkeypatch):
    monkeypatch.setattr(scroll_and_click, "END_SECONDS", 1.0)


@pytest.fixture
def worked(browser, site):
    """The page with this markup and script, after the given actions. They must not be cut short."""

    def work(markup, code, rows=(), options=None, **actions):
        start = f"""const rows = {json.dumps(rows)}, label = at => rows[at];
            const range = (from, to) => Array.from({{length: to - from}}, (_, at) => from + at);"""
        site.routes["/"] = html("list", f'<body style="margin: 0">{markup}<script>{start}{code}</script>')
        response = render(browser, site, options or Options(action_timeout=300), **actions)
        assert response.rendering.cut_short is None
        return Page(response)

    return work


def virtual_list(name, is_inner=False):
    markup, code = VIRTUAL_LISTS[name]
    style = "height: 400px; overflow-y: auto" if is_inner else ""
    return f'<div id=box style="{style}">{markup}</div>', code + WINDOW


def pager(name, size=10, turn="page < lastPage && (page++, draw())"):
    code = f"""let page = 0;
        const lastPage = Math.ceil(rows.length / {size}) - 1;
        const shown = () => rows.slice(page * {size}, (page + 1) * {size});
        function draw() {{ {PAGERS[name]} }}
        next.onclick = () => {turn};
        draw();"""
    return "<div id=list></div><button id=next>Next</button>", code


@pytest.mark.parametrize("name", VIRTUAL_LISTS)
@pytest.mark.parametrize(
    ("rows", "is_inner"),
    [
        pytest.param(FEW_VALUES, False, id="few values"),
        pytest.param(NUMBERED, True, id="numbered, inner", marks=pytest.mark.long),
        pytest.param(ALL_EQUAL, True, id="all equal, inner", marks=pytest.mark.long),
    ],
)
def test_a_list_that_shows_only_the_rows_in_sight_gives_them_all(worked, name, rows, is_inner):
    assert worked(*virtual_list(name, is_inner), rows, scroll=True).texts(".row") == rows


def test_an_inner_list_keeps_the_rows_that_turn_into_placeholders_above_its_screen(worked):
    markup, code = virtual_list("placeholders while it moves", is_inner=True)
    code = code.replace("draw(first, Math", "draw(Math.max(0, first - 2), Math")
    assert worked(markup, code, NUMBERED, scroll=True).texts(".row") == NUMBERED


@pytest.mark.parametrize("rows", [FEW_VALUES, pytest.param(ALL_EQUAL, marks=pytest.mark.long)])
def test_a_feed_that_drops_rows_and_leaves_no_space_gives_them_all(worked, rows):
    code = """let count = 0;
        function more() {
          for (const row of rows.slice(count, count += 9))
            box.insertAdjacentHTML("beforeend", `<div class=row style="height: 60px">${row}</div>`);
          while (box.children.length > 12) box.firstChild.remove();
        }
        box.onscroll = () => box.scrollTop + 420 > box.scrollHeight && more();
        more();"""
    markup = '<div id=box style="height: 400px; overflow-y: auto"></div>'
    assert worked(markup, code, rows, scroll=True).texts(".row") == rows


def test_scrolling_through_rows_that_the_page_already_has_is_no_step(worked):
    page = worked(*virtual_list("drawn afresh", is_inner=True), NUMBERED, Options(max_steps=2), scroll=True)
    assert page.texts(".row") == NUMBERED


@pytest.mark.parametrize("name", PAGERS)
@pytest.mark.parametrize("rows", [FEW_VALUES, pytest.param(NUMBERED, marks=pytest.mark.long)])
def test_a_pager_that_replaces_its_rows_gives_those_of_every_page(worked, name, rows):
    page = worked(*pager(name), rows, click="#next")
    assert page.texts(".row") == rows
    assert len(page.select("th, i")) == (name == "a whole table")


def test_a_pager_whose_pages_are_equal_gives_each_that_it_numbers(worked):
    assert worked(*pager("a whole table"), ALL_EQUAL, click="#next").texts(".row") == ALL_EQUAL


@pytest.mark.parametrize("size", [1, 2])
def test_a_pager_that_comes_full_circle_gives_each_row_once(worked, size):
    rows = NUMBERED[:6]
    markup, code = pager("drawn afresh", size, turn="(page = (page + 1) % (lastPage + 1), draw())")
    assert worked(markup, code, rows, click="#next").texts(".row") == rows


def test_a_pager_with_a_button_above_and_below_is_clicked_to_its_end(worked):
    markup, code = pager("reused")
    markup = f'<button onclick="next.onclick()">Next</button>{markup}'
    assert worked(markup, code, NUMBERED, click="button").texts(".row") == NUMBERED


@pytest.mark.long
def test_each_page_of_a_pager_is_scrolled_if_its_list_drops_rows(worked):
    markup, code = virtual_list("drawn afresh", is_inner=True)
    code += """next.onclick = () => {
        rows.forEach((row, at) => rows[at] = `Row ${at + 45}`);
        next.disabled = true;
        redraw();
    }"""
    page = worked(f"{markup}<button id=next>Next</button>", code, NUMBERED, scroll=True, click="#next")
    assert page.texts(".row") == [f"Row {number}" for number in range(90)]


def test_a_button_that_draws_the_whole_longer_list_again_doubles_nothing(worked):
    code = """let count = 0;
        const draw = () => app.innerHTML = `<div>${count += 15} shown</div><div>`
          + rows.slice(0, count).map(row => `<div class=row>${row}</div>`).join("")
          + `</div><div>${count < rows.length ? "<button onclick='draw()'>More</button>" : ""}</div>`;
        draw();"""
    page = worked("<div id=app></div>", code, FEW_VALUES, click="button")
    assert (page.texts(".row"), page.text("#app").count("shown")) == (FEW_VALUES, 1)


def test_rows_whose_numbers_change_as_the_list_grows_are_not_doubled(worked):
    code = """let count = 0;
        more.onclick = () => {
          more.disabled = (count += 15) >= rows.length;
          list.innerHTML = rows.slice(0, count).map(row => `<tr><td class=row>${row}<td>${count}`).join("");
        };
        more.onclick();"""
    markup = "<table><tbody id=list></table><button id=more>More</button>"
    assert worked(markup, code, NUMBERED, click="#more").texts(".row") == NUMBERED


def test_a_carousel_keeps_each_slide_once(worked):
    code = "setInterval(() => slides.append(slides.firstChild), 100)"
    page = worked("<div id=slides><p>ant</p><p>bee</p><p>cat</p></div>", code, scroll=True)
    assert sorted(page.texts("p")) == ["ant", "bee", "cat"]


def test_an_accordion_keeps_each_row_as_it_was_when_open(worked):
    code = """const draw = open => [...list.children].forEach((item, at) => {
          item.querySelector("p")?.remove();
          if (at === open) item.insertAdjacentHTML("beforeend", `<p class=row>${rows[at]}</p>`);
        });
        list.innerHTML = rows
          .map((row, at) => `<li><button onclick="draw(${at})">Open ${at}</button>`).join("");"""
    page = worked("<ul id=list></ul>", code, NUMBERED[:4], click="button")
    assert (page.texts(".row"), len(page.select("li"))) == (NUMBERED[:4], 4)


def test_what_changes_by_itself_beside_a_list_is_kept_once(worked):
    markup, code = virtual_list("drawn afresh")
    markup += """<aside style="position: fixed; top: 0; right: 0">
        <time id=clock></time><ul id=prices></ul></aside><button>More</button>"""
    code += """setInterval(() => {
        clock.textContent = Date.now();
        prices.innerHTML = ["Tea", "Rice", "Salt"].map(name => `<li>${name} ${Date.now()}`).join("");
    }, 50)"""
    page = worked(markup, code, NUMBERED, scroll=True, click="button")
    assert (page.texts(".row"), len(page.select("time")), len(page.select("li"))) == (NUMBERED, 1, 3)


TALL = "list.innerHTML = range(0, 3000).map(at => `<p class=row>Row ${at}</p>`).join('');"


def test_a_tall_list_is_not_shown_screen_by_screen(worked):
    code = TALL + "let scrolls = 0; onscroll = () => document.title = ++scrolls"
    page = worked("<div id=list></div>", code + "; list.style.lineHeight = '200px'", scroll=True)
    # It has 900 screens, of which the last 100 are shown in case one of them loads more.
    assert int(page.text("title")) < 150


def test_a_part_that_loads_after_a_pause_in_the_middle_of_a_tall_list_is_not_skipped(worked):
    code = """list.children[200].insertAdjacentHTML("afterend", '<div id=lazy style="height: 50px"></div>');
        let timer;
        const isInSight = ({top, bottom}) => bottom > 0 && top < innerHeight;
        onscroll = () => {
          clearTimeout(timer);
          timer = setTimeout(() => isInSight(lazy.getBoundingClientRect()) && (lazy.innerText = "Done"), 100);
        };"""
    assert worked("<div id=list></div>", TALL + code, scroll=True).text("#lazy") == "Done"


def test_rows_that_each_load_something_in_sight_are_all_shown(worked):
    code = """list.innerHTML = range(0, 300).map(at => `<p>Row ${at} <img alt="" src="/blank">`).join("");
        const watcher = new IntersectionObserver(changes => changes.forEach(({target, isIntersecting}) =>
          isIntersecting && (target.firstElementChild.src = "/real")));
        for (const row of list.children) watcher.observe(row);"""
    assert len(worked("<div id=list></div>", code, scroll=True).select('img[src="/real"]')) == 300


def test_a_feed_that_loads_more_from_the_middle_of_its_rows_is_read_whole(worked, site):
    code = """async function more() {
          if (list.children.length >= 600) return;
          await fetch(`/more?${list.children.length}`);
          for (const at of range(0, 200)) list.insertAdjacentHTML("beforeend", `<p class=row>Row ${at}</p>`);
          new IntersectionObserver(([{isIntersecting}], watcher) =>
            isIntersecting && (watcher.disconnect(), more())
          ).observe(list.children[list.children.length - 90]);
        }
        more();"""
    site.routes["*"] = text("")
    assert len(worked("<div id=list></div>", code, scroll=True).select(".row")) == 600
