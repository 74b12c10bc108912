"""`--render auto`: a page is fetched plainly, and again in a browser if it shows a sign of needing one."""
