"""No text from a page or a user can make a script fail."""

import pytest

from crawler.features.sessions.redis_store import RedisSessionStore
from crawler.features.sessions.state import SessionState
from crawler.frontier.redis import runs
from crawler.model.cookie import Cookie
from tests.support.frontiers import open_run
from tests.support.programs import need
from tests.support.server import html

each_text = pytest.mark.parametrize(
    "text", ["\ud83d", "a\udc00b", "\udc00\ud83d", "\\ud83d", "\\\ud83d", "\0\x7f", "é😀\ud7ff"], ids=ascii
)


@each_text
def test_a_session_keeps_any_text(redis, text):
    store = RedisSessionStore(redis, open_run(redis).id, "worker")
    state = SessionState("ready", 1, {"X-Token": text}, {"http://a.test": {text: text}}, problem=text)
    cookie = Cookie(text, text, "a.test", f"/{text}")
    assert store.swap("sessions", "default", "", state.to_json())
    store.keep_cookies("default", 1, [cookie], [])
    snapshot = store.read("default", "a.test")
    assert (SessionState.from_json(snapshot.session), snapshot.jar) == (state, [cookie])


@each_text
def test_any_text_goes_to_a_script_and_comes_back(redis, text):
    store = RedisSessionStore(redis, open_run(redis).id, "worker")
    assert store.swap("renewals", "7", "", text)
    assert store.read("default", request_id=7).renewals == text


@each_text
def test_any_text_may_be_looked_up(redis, text):
    assert runs.find(redis, text) is None


SPIDER = r"""
import crawler

def on_session(session):
    session.get("SITE/login", render=True)

def start():
    yield crawler.Request("SITE/", parse, note="\ud83d").replace(render=True, key="\udc00")

def parse(page, note):
    yield {"title": page.text("title"), "note": ascii(note)}
"""


@pytest.mark.long
def test_a_browser_login_may_store_half_a_character(serve, shell):
    need("chromium")
    login = r"<script>localStorage.token = 'k7'; localStorage.cut = 'a\ud83d'</script>"
    home = "<script>document.title = localStorage.token</script>"
    site = serve({"/login": html("login", login), "/": html("guest", home)})
    items = shell.crawl(shell.write("members.py", SPIDER.replace("SITE", site.origin)))
    assert items == [{"title": "k7", "note": r"'\ud83d'"}]
