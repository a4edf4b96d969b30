"""Measures the gateway beside its peers. See docs/performance.md."""
