"""The error that commands show as plain lines, in place of a traceback."""


class EcluseError(Exception):
    """A fault that the user can mend. Its message names the cause and what to do."""
