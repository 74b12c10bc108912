"""What answers a question. Each function takes the `Cluster` first, if it needs one.

A query changes nothing that a user has asked for, though it may first drain the outbox into the store.
"""
