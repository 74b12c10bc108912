"""Cutting the region of an article down to its body. Start at `cutting.py`.

Trafilatura judges each passage, but its own output would lose code, tables, lists of links and formatting.
So only its verdicts are taken. The markup then corrects them, and the region keeps all its own nodes.
"""
