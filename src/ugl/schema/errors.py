"""Errors whose message is written for the user; the command line prints them without a traceback."""


class UglError(Exception):
    """Something failed that the input is not to blame for."""

    exit_code = 1


class InputError(UglError):
    """Bad input or settings. The message names the cause and the way out."""

    exit_code = 2
