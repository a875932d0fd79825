"""Adding Confer to an MCP client's configuration."""
