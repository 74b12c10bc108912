"""What the server's callers may do, whichever protocol they speak. No caller is trusted with this machine.

Every key can read every crawl. Whatever changes one, or makes a request to a site, goes through this folder.
Start at `backend.py`.
"""
