"""The web as it is: URLs, HTTP, encodings, robots.txt and sitemaps."""
