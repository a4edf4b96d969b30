"""Classification, the rules and the state table: no I/O, no clock, no MCP library."""
