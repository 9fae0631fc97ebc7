"""The one exception that users see."""


class UserError(Exception):
    """Bad input or a bad environment. The command line prints it as one line, without a traceback."""
