"""The list of commands.

The command NAME is the function NAME in the file NAME.py of this folder. Its help is the summary below,
followed by the function's docstring if it has one. The summaries are kept here so that `crawlery --help`
can list the commands without importing them.

The function calls the service, prints what it gets, and may return an exit code. It holds no rule of its own.
"""

SUMMARIES_BY_SECTION = {
    "Crawl": {
        "run": "Crawl with workers on this machine, and write the items. Run it again to carry on.",
        "seed": "Add seeds to a crawl for workers to pick up, print its name, and return.",
        "schedule": "Have the workers repeat a crawl at set times. Without a name, list the schedules.",
        "demo": "Crawl a bundled sample site through real workers. It needs no internet, and keeps nothing.",
    },
    "Try": {
        "parse": "Show the items and requests that one page gives, or what a selector finds on it.",
        "learn": "Write a spec from example values on a page, or from the page's repeated records.",
        "check": "Load a spider, and say which of its settings are honoured, mapped or unsupported.",
        "shell": "Open Python with `page` ready.",
    },
    "Steer": {
        "wait": "Show a crawl's progress until it has finished or is stopped.",
        "stop": "Stop a crawl on every worker. Pages in flight finish, and waiting tasks are revoked.",
        "resume": "Let workers carry on with a crawl, with any options given here and with its spider "
        "as it is now.",
        "retry": "Queue a crawl's failed requests again.",
        "tune": "Change the rate, connections or page budget of a running crawl, or pause or drop a host.",
        "delete": "Remove a crawl: its frontier, its schedule, and the results of all its runs.",
    },
    "Look": {
        "status": "Show all crawls, or one with its hosts and what it waits for.",
        "export": "Write the items of a crawl's published run. Without -o, they go to stdout as JSON Lines.",
        "failed": "List failed requests, a line each: URL, reason, status and referrer. "
        "It is a broken-link report.",
        "why": "Say what became of a URL, and which pages led to it.",
        "report": "Write one HTML page about a crawl: progress, statuses, slow hosts, broken links "
        "and fields.",
    },
    "Runs": {
        "reparse": "Run a new or edited spider over what --archive kept, with no request to the site, "
        "as a new run.",
        "mend": "Replace the selectors that have broken since the last healthy run, from the archived pages.",
        "changes": "List the items that were added, changed or removed between two runs, a line each.",
        "accept": "Publish a run that was held back and write its outputs, if the change is as it should be.",
        "runs": "List a crawl's stored runs, with their health and which is published.",
        "prune": "Drop old runs of a crawl, and the archived bodies and saved files that only they used.",
    },
    "Serve": {
        "serve": "Run workers and an HTTP API, which also speaks Firecrawl's protocol and MCP.",
        "mcp": "Give an agent tools to read and crawl sites, over standard input and output.",
        "worker": "Keep worker processes running for every crawl. Ctrl-C or SIGTERM lets their pages finish.",
        "flower": "Watch this cluster's workers and tasks in a browser.",
        "metrics": "Serve every crawl's figures to Prometheus, until Ctrl-C.",
        "doctor": "Check Redis, the broker, the store, the browser, open files and disk space.",
    },
}
