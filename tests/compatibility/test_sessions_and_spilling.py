"""A run that format 2 stored with logged-in sessions, and with most of its queue in the result store."""

from tests.compatibility.sites import CLUB, CLUB_MEMBERS, club_routes, pages_asked_for
from tests.compatibility.stored import club_cluster


def test_it_carries_on_with_each_page_once_and_without_logging_in_again(tmp_path):
    with club_cluster("format_2", tmp_path) as (shell, site):
        site.routes = club_routes()
        status = shell.status("club")
        assert status["spilled"] > 100
        assert [(one["session"], one["logins"]) for one in status["sessions"]] == [
            ("pool-1", 1),
            ("pool-2", 1),
        ]

        shell.run("resume", "club")
        shell.start("worker", "--workers", 1)
        shell.run("wait", "club", "--strict")
        assert sorted(item["name"] for item in shell.items("club")) == sorted(["club", *CLUB_MEMBERS])
        assert sorted(pages_asked_for(site)) == sorted(f"{CLUB}/{name}" for name in CLUB_MEMBERS[10:])
