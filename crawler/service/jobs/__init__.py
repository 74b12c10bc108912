"""The work that needs no command: starting scheduled runs, and delivering outputs and notices.

Each job is a row in the result store, which one process at a time takes under a lease. Start at `runner.py`.
"""
