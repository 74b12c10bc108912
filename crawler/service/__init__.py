"""What every front end calls. Start at run.py, which has the life of a run.

Nothing here prints or exits. Results are returned, errors are raised, and warnings go to the log.
"""
