"""Running a crawl: Redis, worker processes and the broker."""
