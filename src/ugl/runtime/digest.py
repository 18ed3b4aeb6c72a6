"""The one digest: SHA-256, in hexadecimal."""

import hashlib
from pathlib import Path
from typing import Any


def digest(content: str | Path | Any) -> str:
    """Of text, of a binary stream, of a file, or of the names and contents of a folder's files, hidden ones aside."""
    if isinstance(content, str):
        return hashlib.sha256(content.encode()).hexdigest()
    if not isinstance(content, Path):
        return hashlib.file_digest(content, "sha256").hexdigest()
    if content.is_file():
        with content.open("rb") as file:
            return digest(file)
    total = hashlib.sha256()
    for path in sorted(filter(Path.is_file, content.rglob("[!.]*"))):
        total.update(path.relative_to(content).as_posix().encode() + bytes.fromhex(digest(path)))
    return total.hexdigest()
