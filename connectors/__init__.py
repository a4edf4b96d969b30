"""One rule file per kind of connection."""
