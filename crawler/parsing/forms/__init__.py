"""Filling in a form and making the request that a browser would send."""
