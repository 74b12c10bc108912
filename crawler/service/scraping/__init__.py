"""Single pages for the server's callers. They are fetched in its own process, so they wait for no worker.

They share each host's rate and robots.txt with the crawls. Start at `scraper.py`.
"""
