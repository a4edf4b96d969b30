"""The only writer: lock the project, load, decide, commit, then act."""
