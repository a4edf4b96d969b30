"""What agents see: the MCP endpoint, the gateway's own tools, the stdio bridge and the hook."""
