"""The Activity console's page, served as it is."""
