"""Keeps the credentials that a URI may carry out of messages, logs and stored settings."""

import re

_USER_INFO = re.compile(r"(?<=://)(?:[^\s\"'/:]*:[^\s\"']*|[^\s\"'/]*)@")
_QUERY = re.compile(r"(://[^\s\"'?]*\?)[^\s\"']*=[^\s\"']*")


def redact(text: str) -> str:
    """`text` without the user, password and query of any URI in it."""
    return _QUERY.sub(r"\1***", _USER_INFO.sub("***@", text))
