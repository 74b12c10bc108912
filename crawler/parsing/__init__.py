"""Reading what a site sent: text, HTML, links, forms, robots.txt and sitemaps."""
