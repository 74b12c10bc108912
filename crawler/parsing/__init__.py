"""Reading what a site sent: HTML, links, forms, metadata, robots.txt and sitemaps."""
