"""The web console. Each screen has a file of routes here, and a template of the same name.

Pages are rendered on the server. A form is sent by htmx, and is never rendered again after a mistake: the
error comes back as an event, which static/console.js shows at its field. So no typed secret is sent back.
"""
