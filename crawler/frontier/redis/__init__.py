"""The frontier of every crawl, kept in Redis and changed only by the scripts in lua/."""
