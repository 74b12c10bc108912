"""Seeds: the URLs that a crawl starts from, typed by the user or listed in a file."""
