"""Restore points, and going back to one."""
