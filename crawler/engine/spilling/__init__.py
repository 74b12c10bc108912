"""Queues that outgrow Redis: moving their ends to the result store and back, and ending requests in them."""
