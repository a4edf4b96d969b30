"""Écluse, an MCP gateway. `ecluse.operators.client` is its Python interface; other modules are internal."""

__version__ = "0.1.0"
