"""One folder for each kind of connection: its rule file, its description and its scripts."""
