"""The fs_* tools of a `files` connection."""
