"""The links are modelled on those of common web software."""

import pytest

from crawler.parsing.recognising.action_links.links import judge_links, judge_url
from crawler.testing import page

HOME = "https://site.test/home"

LOGS_OUT = [
    ("/logout", "Not you? Click here to leave"),
    ("/users/sign_out", ""),
    ("/account/LogOff", "Bye"),
    ("/doku.php?id=start&do=logout&sectok=ab12", "Log Out"),
    ("/wp-login.php?action=logout&_wpnonce=9c1d", "Log Out"),
    ("/w/index.php?title=Special:UserLogout&returnto=Main", "x"),
    ("/wiki/Spezial:Abmelden", "Abmelden"),
    ("/ucp.php?mode=logout&sid=00ff", "ann"),
    ("/index.php?route=account/logout", "Account"),
    ("/index.php?page=logout", "ann"),
    ("/?logout", "ann"),
    ("/index.php?logout=1", "ann"),
    ("/userlogout.aspx", "ann"),
    ("/auth/logout/ann", "ann"),
    ("/deconnexion", "ann"),
    ("/cerrar-sesion", "ann"),
    ("/log-out", "Log out"),
    ("/wiki/logout", "Log out"),
    ("/help/logout/", "Logout"),
    ("/docs/sign_out", "Sign out"),
    ("/user/sign-out-everywhere", "Sign out everywhere"),
    ("/sign-out/", "Sign out"),
    ("/s/1", "Log out (ann)"),
    ("/bye", "Sign out of Acme"),
    ("/x", "Se déconnecter"),
    ("/x", "Cerrar sesión"),
    ("/x", "Sair"),
    ("/x", "Выйти"),
    ("/x", "ÇIKIŞ YAP"),
    ("/x", "ログアウト"),
    ("/x", "退出登录"),
    ("/x", "로그아웃"),
    ("/x", '<img src="/i/door.png" alt="Sign out">'),
    ("/x", '<i class="fa fa-sign-out"></i>'),
]
CHANGES = [
    ("/note/7/delete", "Get rid of this note for good"),
    ("/notes/delete/7", "x"),
    ("/admin/auth/user/1/delete/", "Delete"),
    ("/wiki/Start/delete", "Delete"),
    ("/help/7/delete", "Delete"),
    ("/blog/delete.php?id=3", "3"),
    ("/blog/delete/3", "x"),
    ("/delete_invoice.php?n=3", "3"),
    ("/deleteInvoice?id=3", "3"),
    ("/invoice/5/delete-attachment", "x"),
    ("/delete-account", "Delete account"),
    ("/account/delete-all", "Delete all"),
    ("/remove-user/ann", "ann"),
    ("/list.php?del=5", "x"),
    ("/list.php?remove_id=5", "x"),
    ("/index.php?action=delete_thing&thing=a", "a"),
    ("/index.php?option=com_content&task=articles.unpublish&cid=4", "x"),
    ("/doku.php?id=start&rev=17&do=revert", "Restore"),
    ("/index.php?title=Tea&action=rollback&from=Ann", "rollback 1 edit"),
    ("/shop/?add-to-cart=12", "Buy"),
    ("/newsletter/unsubscribe", "No more mail"),
    ("/notifications/mark-all-read", "All done"),
    ("/posts/7/approve", "OK"),
    ("/posts/7/archive", "Archive"),
    ("/approve/7", "Approve"),
    ("/approve.php?id=7", "OK"),
    ("/toggle/8", "✓"),
    ("/n/5/delete.json", "x"),
    ("/tags/delete?name=red", "Delete"),
    ("/categories/delete-all", "Delete all"),
    ("/faq/shipping/delete", "Delete"),
    ("/files/delete/docs/a.txt", "Delete"),
    ("/cart/remove.html", "Remove"),
    ("/reports/2024/05/delete", "Delete"),
    ("/questions/58/delete", "Delete"),
    ("/account/delete", "Yes, I want to delete my account"),
    ("/account/close", "Close my account"),
    ("/subscription/cancel", "Cancel subscription"),
    ("/orders/A1X/cancel", "Cancel order"),
    ("/users/bob/ban", "Ban"),
    ("/posts/hello/publish", "Publish"),
    ("/notifications/clear", "Clear all"),
    ("/mod.php?action=ban&user=7", "x"),
    ("/notizen/7/loeschen", "x"),
    ("/course/mod.php?sr=0&indent=1&id=4&sesskey=Xy12", "Indent"),
    ("/plugins.php?action=x1&plugin=a&_wpnonce=9c1d", "Turn on"),
    ("/x?csrf_token=ab12", "Run"),
    ("/flag/flag/bookmark/4?token=a1B2c3D4e5", "Bookmark this"),
    ("/n/5/x", "Delete"),
    ("/n/5/x", "Delete this note"),
    ("/n/5/x", "Löschen"),
    ("/n/5/x", "Supprimer ce commentaire"),
    ("/n/5/x", "Удалить"),
    ("/n/5/x", "削除"),
    ("/n/5/x", "🗑"),
    ("/n/5/x", '<i class="bi bi-trash"></i>'),
]
HARMLESS = [
    ("/help/deleting-notes", "How to delete a note"),
    ("/help/delete-account", "Delete your account"),
    ("/help/log-out", "Log out"),
    ("/docs/api/delete", "delete"),
    ("/docs/sql/statements/delete.html", "DELETE"),
    ("/en-US/docs/Web/JavaScript/Reference/Operators/delete", "delete"),
    ("/wiki/Delete", "Delete"),
    ("/wiki/Logout", "Logout"),
    ("/wiki/Exit", "Exit"),
    ("/doku.php?id=delete", "delete"),
    ("/doku.php?id=howto:logout", "logout"),
    ("/index.php?title=Remove", "Remove"),
    ("/search?q=delete", "delete"),
    ("/tags/logout", "logout"),
    ("/how-to-log-out-of-every-device", "How to log out of every device"),
    ("/remove-wine-stains", "Remove wine stains"),
    ("/posts/12/remove-wine-stains", "Remove wine stains"),
    ("/2024/05/remove-stains/", "Remove stains"),
    ("/questions/927358/how-do-i-delete-a-branch", "How do I delete a branch?"),
    ("/sign-out-sheet-template", "Sign out sheet template"),
    ("/article/512", "Sign out sheets for schools"),
    ("/article/513", "Remove wine stains"),
    ("/exit/history-of-the-motorway", "The motorway"),
    ("/hotels/costa-del-sol/12", "Costa del Sol"),
    ("/del-monte/12", "Del Monte"),
    ("/blog/2020/archive", "Archive"),
    ("/archive/2020", "Archive 2020"),
    ("/index.php?action=archive", "Archive"),
    ("/block/812345", "812345"),
    ("/trash", "Trash"),
    ("/subscribe", "Subscribe"),
    ("/notes?deleted=1", "Deleted notes"),
    ("/notes?status=removed", "Removed"),
    ("/notes?delete=0", "Kept"),
    ("/civicrm/contact/view?reset=1&cid=7", "Ann Lee"),
    ("/notes/7/edit", "Edit"),
    ("/admin/auth/user/1/change/", "ann"),
    ("/index.php?action=view&id=7", "Tea"),
    ("/list?page_token=a1b2c3d4e5f6", "Next"),
    ("/list?token=a1b2c3d4e5f6", "Next"),
    ("/coin?token=0x12ab34cd56ef", "Teacoin"),
    ("/export.php?sesskey=Xy12", "Download CSV"),
    ("/doku.php?id=start&do=login&sectok=", "Log In"),
    ("/login?next=/note/7/delete", "Log in"),
    ("/shop?colour=red", "Remove filter"),
    ("/löschen-von-bränden", "Löschen von Bränden"),
    ("/faq/5", "削除について"),
    ("/support/delete-account", "Deleting your account"),
    ("/t/remove-duplicates/57", "Remove duplicates"),
    ("/questions/58/delete-file", "Delete file"),
    ("/docs/sql/delete", "DELETE"),
    ("/docs/v2/cli/uninstall", "Uninstall"),
    ("/en/stable/uninstall.html", "Uninstalling"),
    ("/library/os/remove.html", "os.remove"),
    ("/wissen/klima", "Klima"),
    ("/wissen/", "Wissen"),
    ("/products/tea-set/43", "Tea set"),
    ("/hotels/star-inn/44", "Star Inn"),
    ("/2024/05/shutdown", "Shutdown"),
    ("/project/install", "Install"),
    ("/mail/trash", "Trash"),
    ("/watch/123", "A film"),
]


def verdicts(markup, url=HOME):
    return {url.removeprefix("https://site.test"): why for url, why in judge_links(page(markup, url)).items()}


def link(href, text, attributes=""):
    return f'<a href="{href.replace("&", "&amp;")}" {attributes}>{text}</a>'


@pytest.mark.parametrize(
    ("href", "text", "reason"),
    [
        *((*case, "logs_out") for case in LOGS_OUT),
        *((*case, "changes_site") for case in CHANGES),
        *((*case, None) for case in HARMLESS),
    ],
)
def test_a_link_is_judged_by_its_url_and_its_text(href, text, reason):
    assert list(verdicts(link(href, text)).values()) == [reason]


@pytest.mark.parametrize(
    "attribute",
    [
        'data-method="post"',
        'data-turbo-method="DELETE"',
        'data-confirm="Sure?"',
        "onclick=\"return confirm('Sure?')\"",
        'hx-delete="/n/5"',
    ],
)
def test_a_link_that_a_script_sends_or_confirms_is_an_action(attribute):
    assert verdicts(link("/n/5/x", "Go", attribute)) == {"/n/5/x": "changes_site"}


def test_a_page_is_still_read_if_a_scripted_delete_link_shares_its_url():
    markup = link("/notes/5", "Shopping list") + link("/notes/5", "Destroy", 'data-method="delete"')
    assert verdicts(markup) == {"/notes/5": None}


def test_a_link_that_says_it_is_a_get_is_no_action():
    assert verdicts(link("/n/5", "Tea", 'data-method="get"')) == {"/n/5": None}


def test_an_article_whose_title_is_a_verb_is_known_by_the_articles_beside_it():
    markup = link("/note/1", "Insert") + link("/note/2", "Delete") + link("/note/3", "Select")
    assert set(verdicts(markup).values()) == {None}


def test_a_command_that_each_row_repeats_is_an_action_whatever_its_object():
    rows = [link(f"/r/{n}", f"Report {n}") + link(f"/r/{n}/x", "Delete invoice") for n in (1, 2)]
    assert verdicts("".join(rows)) == {"/r/1": None, "/r/2": None} | dict.fromkeys(
        ["/r/1/x", "/r/2/x"], "changes_site"
    )


def test_a_token_that_the_site_puts_on_every_link_marks_no_action():
    names = ["orders", "stock", "staff", "rates", "shops", "delete"]
    found = verdicts("".join(link(f"/{name}?csrf=ab12", name) for name in names))
    assert [url for url, reason in found.items() if reason] == ["/delete?csrf=ab12"]
    assert verdicts(link("/stock?csrf=ab12", "Stock"), f"{HOME}?csrf=ab12") == {"/stock?csrf=ab12": None}


def test_a_long_table_of_links_with_one_token_does_not_make_it_the_sessions_own():
    menu = "".join(link(f"/{name}", name) for name in ("orders", "stock", "staff"))
    names = [first + second for first in "abcdef" for second in "vwxyz"]
    rows = "".join(link(f"/admin.php?user={name}&csrf_token=9f3a", f"Make {name} admin") for name in names)
    assert list(verdicts(menu + rows).values()) == [None] * 3 + ["changes_site"] * 30


def test_two_things_with_the_same_title_are_no_column_of_commands():
    titles = ["Crash on start", "Update dependencies", "Update dependencies"]
    markup = "".join(link(f"/issues/{number}", title) for number, title in enumerate(titles))
    assert set(verdicts(markup).values()) == {None}


def test_a_wikis_edit_view_is_left_alone_because_it_locks_its_page():
    edit = "/doku.php?id=tea&do=edit"
    assert verdicts(link(edit, "Edit this page", 'rel="nofollow"')) == {edit: "changes_site"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/logout?timeout=1", "logs_out"),
        ("/api/notes/7/delete", "changes_site"),
        ("/api/notes?token=a1b2c3d4", None),
    ],
)
def test_a_url_without_a_link_is_judged_alone(path, reason):
    assert judge_url(f"https://site.test{path}", HOME) == reason
