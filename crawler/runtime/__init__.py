"""The processes and servers that a crawl runs on: settings, connections, the broker and the supervisor."""
