"""What the store keeps for the server: its keys, who owns each crawl, and the starts it was asked for."""
