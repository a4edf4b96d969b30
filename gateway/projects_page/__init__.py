"""The Projects page: every project of the user's, and the set-up commands' plans, in a browser."""
