"""The record of every call, on SQLite or PostgreSQL."""
