"""Reading and changing ecluse.toml."""
