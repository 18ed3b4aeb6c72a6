"""Folders and buckets."""

from pathlib import Path

from pyarrow import fs


def locate(location: str) -> tuple[fs.FileSystem, str]:
    if "://" in location:
        return fs.FileSystem.from_uri(location)
    return fs.LocalFileSystem(), str(Path(location).expanduser().absolute())
