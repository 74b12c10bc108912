"""Noticing traps: URL patterns that keep linking to themselves while their pages bring nothing new."""
