"""Rendering pages in Chromium, so that their JavaScript runs."""
