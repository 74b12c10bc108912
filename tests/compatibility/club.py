"""The spider of the stored crawl that has sessions. Its hash is stored, so it must never change."""

start = ["http://club.test/"]


def on_session(session):
    session.get("http://club.test/login")


def parse(page):
    yield {"name": page.text("title")}
    for link in page.links():
        yield page.follow(link)
