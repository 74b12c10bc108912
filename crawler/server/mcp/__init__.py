"""Tools for agents, over the Model Context Protocol: at /mcp, and on standard input and output."""
