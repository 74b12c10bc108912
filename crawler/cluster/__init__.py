"""Running a crawl: its settings, its Redis and broker, its worker processes and their monitoring."""
