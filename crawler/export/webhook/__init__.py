"""Webhooks: the events that a receiver gets, and posting them."""
