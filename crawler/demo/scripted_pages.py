"""The part of the sample site, under /js/, that has to be worked in a browser. No other part links to it."""

from urllib.parse import parse_qsl

from crawler.demo.responses import DemoResponse, html_page, json_reply, link_list

NOTES = [{"id": number, "text": f"Note {number}"} for number in range(1, 51)]

_NOTES_PER_REPLY = 10
_TOKEN = "demo-token"

_LIST = """<style>.note {height: 90px}</style>
<script>
const list = document.getElementById("notes");
let next = 0, isLoading = false;
async function loadMore() {
  if (isLoading || next === null) return;
  isLoading = true;
  const reply = await (await fetch(`/js/api/notes?from=${next}`)).json();
  for (const note of reply.notes)
    list.append(Object.assign(document.createElement("li"), {className: "note", textContent: note.text}));
  [next, isLoading] = [reply.next, false];
  afterLoad();
}
loadMore();
</script>"""
_LOAD_MORE = f"""<ul id="notes"></ul><button class="more" onclick="loadMore()">Load more</button>
<script>const afterLoad = () => next === null && document.querySelector(".more").remove();</script>{_LIST}"""
_FEED = f"""<ul id="notes"></ul>
<script>
const afterLoad = () => {{}};
onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 100 && loadMore();
</script>{_LIST}"""
_WINDOW = f"""<ul id="notes" style="height: 400px; overflow-y: auto"></ul>
<script>const afterLoad = () => [...list.children].slice(0, -12).forEach(row => row.remove());</script>{_LIST}
<script>list.onscroll = () => list.scrollTop + 500 > list.scrollHeight && loadMore();</script>"""
_SEARCH = """<input name="q"><button>Search</button><ul id="found"></ul>
<script>
document.querySelector("button").onclick = async () => {
  const words = encodeURIComponent(document.querySelector("input").value);
  for (const {text} of await (await fetch(`/js/api/search?q=${words}`)).json())
    found.append(Object.assign(document.createElement("li"), {className: "note", textContent: text}));
};
</script>"""
_APP = """<a href="#/prices">Prices</a> <a href="#/hours">Opening hours</a> <p id="view"></p>
<script>
const views = {"#/prices": ["Prices", "Tea costs 2.50."], "#/hours": ["Opening hours", "From 8 to 18."]};
onhashchange = () => [document.title, view.textContent] = views[location.hash] ?? ["Café", "Welcome."];
onhashchange();
</script>"""
_COMPONENTS = """<price-tag>2.50</price-tag><iframe src="/timetable"></iframe>
<script>
customElements.define("price-tag", class extends HTMLElement {
  connectedCallback() {
    this.attachShadow({mode: "open"}).innerHTML = '<p class="price">Tea costs <slot></slot> today</p>';
  }
});
</script>"""
_LOGIN = """<input name="user"><input name="password" type="password"><button>Log in</button>
<script>
document.querySelector("button").onclick = async () => {
  const body = new URLSearchParams([...document.querySelectorAll("input")].map(one => [one.name, one.value]));
  const reply = await fetch("/js/api/token", {method: "POST", body});
  if (!reply.ok) return;
  localStorage.token = await reply.json();
  location = "/js/inbox";
};
</script>"""
_INBOX = """<script>
fetch("/js/api/inbox", {headers: {Authorization: `Bearer ${localStorage.token}`}})
  .then(reply => reply.json())
  .then(({message}) => message && document.querySelector("main").append(
    Object.assign(document.createElement("p"), {className: "message", textContent: message})));
</script>"""
_PAGES = {
    "/js/more": ("Notes, with a button for more", _LOAD_MORE),
    "/js/feed": ("Notes that come as you scroll", _FEED),
    "/js/window": ("Notes in a list that keeps only twelve rows", _WINDOW),
    "/js/search": ("Search the notes", _SEARCH),
    "/js/app": ("Café", _APP),
    "/js/components": ("A web component and a frame", _COMPONENTS),
    "/js/login": ("Log in with JavaScript", _LOGIN),
    "/js/inbox": ("Inbox", _INBOX),
}
SCRIPTED_PAGES = {
    "/js/": html_page(
        "Pages for a browser", link_list({path: title for path, (title, _) in _PAGES.items()}, "page")
    ),
    **{path: html_page(title, content) for path, (title, content) in _PAGES.items()},
}


def scripted_api(target: str, authorization: str, body: bytes) -> DemoResponse | None:
    path, _, query = target.removeprefix("/js/api/").partition("?")
    values = dict(parse_qsl(query or body.decode("latin-1")))
    match path:
        case "notes" if values.get("from", "").isdecimal():
            end = int(values["from"][:9]) + _NOTES_PER_REPLY
            return json_reply(
                {"notes": NOTES[end - _NOTES_PER_REPLY : end], "next": end if NOTES[end:] else None}
            )
        case "search":
            return json_reply([note for note in NOTES if values.get("q", "") in str(note["text"])])
        case "token":
            return (
                json_reply(_TOKEN)
                if values == {"user": "demo", "password": "demo"}
                else json_reply(None, 401)
            )
        case "inbox":
            is_known = authorization == f"Bearer {_TOKEN}"
            return json_reply({"message": "Your kettle has been sent."}) if is_known else json_reply({}, 401)
    return None
