"""Benchmarks and the soak. They run apart from the tests, on loopback only."""
