"""Specs: spiders that are written in TOML instead of Python."""
