"""Recognizing the links that log out or change something, which a crawl with a login must not follow."""
