"""The tour, and the practice editor that it uses."""
