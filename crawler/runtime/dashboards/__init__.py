"""Watching a cluster from outside: Flower, and metrics for Prometheus."""
