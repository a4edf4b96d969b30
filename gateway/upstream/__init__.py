"""One supervised link per connection, and what each of its faults means."""
