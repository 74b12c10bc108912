"""A crawl with a login reads the site, changes nothing, and says so if the login ends."""

from base64 import b64encode

import pytest

import crawler
from tests.support.server import NOT_FOUND, Reply, html, links, redirect, text

NOTES = 12
EVERY_PAGE = sorted(["Notes", *(f"Note {number}" for number in range(NOTES))])
LOGIN_FORM = '<form method=post action="/login"><input name=user><input type=password name=password></form>'
FOLLOW_ALL = """
    def parse(page):
        yield {"title": page.text("title")}
        yield from map(page.follow, page.links())
"""
# What the site answers once it no longer accepts a login.
ENDINGS = {
    "a redirect to its login page": lambda title: redirect(
        "/login?next=x", "Set-Cookie: sid=anonymous; Path=/"
    ),
    "a redirect to its home page": lambda title: (
        html("Welcome", LOGIN_FORM) if title == "Notes" else redirect("/")
    ),
    "a redirect that robots.txt forbids": lambda title: redirect("/sso/login"),
    "a 401": lambda title: Reply(status=401),
    "a 403": lambda title: Reply(status=403),
    "a form in place of the page": lambda title: html("Acme", LOGIN_FORM),
    "a page with only a title": lambda title: html("Anmelden"),
    "a refresh": lambda title: html("", '<meta http-equiv="refresh" content="0;url=/login">'),
    "a script": lambda title: html("", '<script>location = "/login"</script>'),
    "a notice": lambda title: html("Acme", 'Your session has expired. <a href="/">Click here</a>.'),
    "the public version of the page": lambda title: html(title, '<a href="/login">Log in</a>'),
}


class Notebook:
    """Its links log out and delete by GET."""

    def __init__(self, ending=ENDINGS["a 401"], lasts=10**6):
        self.ending, self.lasts = ending, lasts
        self.secrets = {"k7", b64encode(b"ann:k7").decode()}
        self.changes = []
        self.routes = {
            "/robots.txt": text("User-agent: *\nDisallow: /sso"),
            "/login": self.log_in,
            "/login?next=x": self.log_in,
            "*": self.answer,
        }

    def log_in(self, hit):
        return redirect("/", "Set-Cookie: sid=k7") if hit.method == "POST" else html("Log in", LOGIN_FORM)

    def answer(self, hit):
        title = "Notes" if hit.target == "/" else f"Note {hit.target.removeprefix('/note/')}"
        sent = " ".join(hit.headers.get(name, "") for name in ("cookie", "authorization", "x-api-key"))
        self.lasts -= 1
        if self.lasts < 0 or not any(secret in sent for secret in self.secrets):
            return self.ending(title)
        if hit.target.endswith(("/logout", "/x")):
            self.changes.append(hit.target)
            return html("Done")
        rows = "".join(
            f'<a href="/note/{n}">Note {n}</a><a href="/note/{n}/x">Delete</a>' for n in range(NOTES)
        )
        return html(title, '<a href="/logout">Log out</a>' + (rows if hit.target == "/" else ""))


def titles(items):
    return sorted(item["title"] for item in items)


@pytest.mark.parametrize(
    "login",
    [{"header": "Cookie: sid=k7"}, {"header": "X-Api-Key: k7"}, {"auth": "ann:k7"}, {"cookies": "jar"}, {}],
)
def test_the_built_in_spider_changes_nothing_under_any_given_login(fleet, site, login):
    server = site((notebook := Notebook()).routes)
    if "cookies" in login:
        jar = fleet.shell.write("jar.txt", f"{server.address}\tFALSE\t/\tFALSE\t0\tsid\tk7\n")
        login = {"cookies": str(fleet.shell.folder / jar)}
    done = fleet.crawl(server.url() if login else f"http://ann:k7@{server.host}/", **login)
    assert (titles(done.items), notebook.changes) == (EVERY_PAGE, [])
    assert done.not_followed == {"changes_site": NOTES, "logs_out": 1}


@pytest.mark.parametrize(
    "login",
    [
        "start = [crawler.Request(SITE + '/login', 'log_in')]\ndef log_in(page): yield page.submit('form')",
        "start = [SITE]\ndef on_session(session): session.post(SITE + '/login')",
        "start = [SITE]\ndef on_request(request): return request.replace(headers={'X-Api-Key': 'k7'})",
    ],
)
def test_page_follow_changes_nothing_after_a_spiders_own_login(fleet, site, login):
    server = site((notebook := Notebook()).routes)
    source = f"import crawler\nSITE = {server.origin!r}\n{login}\n" + FOLLOW_ALL.replace("\n    ", "\n")
    done = fleet.crawl(fleet.shell.write(f"own_{server.port}.py", source))
    assert (titles(done.items), notebook.changes) == (EVERY_PAGE, [])


def test_a_request_that_the_spider_builds_itself_is_made(fleet, site):
    server = site((notebook := Notebook()).routes)
    source = "import crawler\ndef parse(page): yield crawler.Request(page.resolve('/note/3/x'))"
    fleet.crawl(fleet.shell.write("deleting.py", source), server.url(), auth="ann:k7")
    assert notebook.changes == ["/note/3/x"]


def test_a_link_that_only_redirects_to_the_logout_is_not_followed_there(fleet, site):
    server = site({"/": html("home", links("/go")), "/go": redirect("/logout")})
    assert fleet.crawl(server.url(), auth="ann:k7").not_followed == {"logs_out": 1}
    assert "/logout" not in server.targets()


def test_a_crawl_without_a_login_follows_every_link(fleet, site):
    server = site(
        {"/": html("home", links("/logout", "/note/1/delete"), "Set-Cookie: visitor=1"), "*": html("a")}
    )
    assert len(fleet.crawl(server.url(), header="Accept-Language: pt").items) == 3


def test_the_summary_and_why_name_the_links_and_one_flag_allows_them(shell, serve):
    server = serve((notebook := Notebook()).routes)
    command = ("run", server.url(), "--auth", "ann:k7", "--serial", "--rate", 0, "--name", "notes")
    said = shell.run(*command).stderr
    assert f"logs_out: {server.url('/logout')}" in said and "--follow-action-links" in said
    assert "not followed (changes_site)" in shell.run("why", "notes", server.url("/note/3/x")).stdout
    shell.run(*command, "--follow-action-links")
    assert len(notebook.changes) == NOTES + 1


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_crawl_whose_login_ends_stops_and_loses_nothing_once_it_has_a_new_one(shell, serve, ending):
    server = serve((notebook := Notebook(ENDINGS[ending], lasts=5)).routes)
    command = ("run", server.url(), "--workers", 1, "--rate", 0, "--name", "notes", "-o", "notes.jsonl")
    flags = ("--host-concurrency", 1) if "401" in ending else ()
    said = shell.run(*command, *flags, "--header", "Cookie: sid=k7", code=1).stderr
    assert "error: the site has ended the crawl's login" in said
    assert not (shell.folder / "notes.jsonl").exists()
    status = shell.status("notes")
    assert (status["state"], status["failed"]) == ("stopped", 0) and "login" in status["stop_reason"]

    notebook.lasts, notebook.secrets = 10**6, {"k8"}
    shell.run(*command, "--serial", "--header", "Cookie: sid=k8")
    assert titles(shell.read_items("notes.jsonl")) == EVERY_PAGE
    assert shell.status("notes")["stop_reason"] is None


class NotebookWithPassword(Notebook):
    """Each login opens five pages."""

    logins = 0

    def log_in(self, hit):
        if hit.method != "POST" or hit.body != b"user=ann&password=s%3Acret":
            joining = LOGIN_FORM.replace("/login", "/join").replace(
                "</form>", "<input type=password name=again></form>"
            )
            return html("Log in", joining + LOGIN_FORM)
        self.logins += 1
        self.lasts, self.secrets = 5, {f"key{self.logins}."}
        return redirect("/", f"Set-Cookie: sid=key{self.logins}.")


@pytest.mark.parametrize("ending", list(ENDINGS)[::3])
def test_a_crawl_with_a_password_logs_in_again_whenever_the_login_ends(fleet, site, ending):
    server = site((notebook := NotebookWithPassword(ENDINGS[ending])).routes)
    done = fleet.crawl(server.url(), login="ann:s:cret", login_url=server.url("/login"))
    assert (titles(done.items), notebook.changes) == (EVERY_PAGE, [])
    assert notebook.logins > 2


@pytest.mark.parametrize(
    ("page", "problem", "forms_sent"),
    [
        (LOGIN_FORM, "did not accept the name and the password", 1),
        (LOGIN_FORM.replace("method=post", ""), "would expose the password", 0),
        (LOGIN_FORM.replace("/login", "/refuse"), "did not accept the name and the password", 1),
        (LOGIN_FORM.replace("/login", "/busy"), "did not accept the name and the password", 1),
        (LOGIN_FORM.replace("/login", "http://127.0.0.2:1/"), "would go to 127.0.0.2", 0),
        (LOGIN_FORM.replace("/login", "/pass-on"), "would go to 127.0.0.2", 1),
        (LOGIN_FORM.replace("/login", "/register"), "has no form to log in with", 0),
        ("<div id=app></div>", "has no form to log in with", 0),
    ],
)
def test_a_login_that_cannot_work_is_tried_once_and_says_why(shell, serve, page, problem, forms_sent):
    answers = {"/refuse": html("Acme", "Wrong password."), "/busy": Reply(status=429)}
    answers["/pass-on"] = redirect("http://127.0.0.2:1/", status=307)
    server = serve({"/login": html("Log in", page), "/": html("Notes"), **answers})
    flags = ("--login", "ann:hunter2", "--login-url", server.url("/login"), "--serial")
    said = shell.run("run", server.url(), *flags, code=3).stderr
    assert problem in said and "hunter2" not in said
    assert sum("hunter2" in hit.target + hit.body.decode() for hit in server.hits) == forms_sent
    assert "/" not in server.targets()


@pytest.mark.parametrize(
    ("other_form", "own_form", "landing"),
    [
        ('action="/register" class="login-form"', 'action="/session" class="registration-form"', "/missing"),
        ('action="/index.php?route=account/register"', 'action="/registry/sign_in"', "/account"),
        ('action="/customers" id="create_customer"', 'action="/door"', "/builds"),
    ],
)
def test_a_password_goes_to_the_login_form_and_works_wherever_that_leads(
    fleet, site, other_form, own_form, landing
):
    forms = "".join(LOGIN_FORM.replace('action="/login"', form) for form in (other_form, own_form))
    routes = {
        "/robots.txt": text("User-agent: *\nDisallow: /account"),
        "/login": html("Log in", forms),
        (action := own_form.split('"')[1]): redirect(landing, "Set-Cookie: sid=k7; Path=/"),
        "/builds": html("Builds", "3 passed, 1 failed"),
        "/": lambda hit: html("Notes") if "sid=k7" in hit.headers.get("cookie", "") else Reply(status=403),
    }
    server = site(routes)
    assert titles(fleet.crawl(server.url(), login="ann:k7", login_url=server.url("/login")).items) == [
        "Notes"
    ]
    assert [hit.target for hit in server.hits if hit.method == "POST"] == [action]


def test_the_python_api_raises_when_the_login_ends(serve):
    server = serve(Notebook(lasts=3).routes)
    with (
        pytest.raises(crawler.CrawleryError, match="ended the crawl's login"),
        crawler.crawl(server.url(), auth="ann:k7", rate=0, serial=True) as crawl,
    ):
        list(crawl.items())


def test_pages_that_ask_for_another_login_do_not_stop_a_crawl_whose_own_still_works(fleet, site):
    others = {
        "/admin": Reply(status=403),
        "/staff": redirect("/login"),
        "/login": html("Log in", LOGIN_FORM),
        "/password": html("Change your password", LOGIN_FORM),
    }
    server = site({"/": html("home", links(*others, "/last")), "/last": html("last")} | others)
    done = fleet.crawl(server.url(), header="Cookie: sid=k7")
    assert titles(done.items) == ["Change your password", "Log in", "home", "last"]
    assert done.status.reasons["failed"] == {"http_403": 1}


def test_the_check_keeps_a_cookie_that_the_site_renews_with_each_answer(fleet, site):
    current = [0]

    def answer(hit):
        if hit.headers.get("cookie") != f"sid={current[0]}":
            return Reply(status=401)
        current[0] += 1
        cookie = f"Set-Cookie: sid={current[0]}; Path=/"
        pages = links("/1", "/2", "/3", "/admin", "/4")
        return (
            Reply(status=403, headers=[cookie]) if hit.target == "/admin" else html(hit.target, pages, cookie)
        )

    server = site({"/robots.txt": NOT_FOUND, "*": answer})
    done = fleet.crawl(server.url(), header="Cookie: sid=0", host_concurrency=1, rate=2)
    assert titles(done.items) == ["/", "/1", "/2", "/3", "/4"]


def test_cookies_that_have_expired_before_the_crawl_fail_its_seed(shell, serve):
    server = serve(Notebook(ENDINGS["a redirect to its login page"]).routes)
    said = shell.run("run", server.url(), "--serial", "--header", "Cookie: sid=old", code=3).stderr
    assert "session_expired" in said and "did not accept the login" in said
