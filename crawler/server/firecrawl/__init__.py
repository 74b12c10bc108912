"""Version 2 of Firecrawl's protocol, under /v2."""
