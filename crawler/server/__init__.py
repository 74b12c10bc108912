"""`crawlery serve`: our HTTP API, Firecrawl's protocol and MCP. Start at `app.py`.

Each route reads a request, calls the service, and shapes the answer. The rules are in service/callers/.
"""
