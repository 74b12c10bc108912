"""The life of a page (claim, fetch, parse, commit) and the heartbeat that keeps a crawl moving."""
