"""Our own API, under /api. A route's docstring is its description in /openapi.json."""
