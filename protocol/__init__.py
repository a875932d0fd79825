"""MCP, and the dispatcher that every call enters."""
