"""The team server: MCP over HTTP, with tokens, limits and telemetry."""
