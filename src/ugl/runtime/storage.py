"""Folders and buckets: finding a file, and writing it whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from pyarrow import fs

# S3 copies no more than this in one request.
LARGEST_S3_COPY = 5 * 10**9


def locate(location: str) -> tuple[fs.FileSystem, str]:
    if "://" in location:
        return fs.FileSystem.from_uri(location)
    return fs.LocalFileSystem(), str(Path(location).expanduser().absolute())


@contextmanager
def atomic_write(target: str | Path, files: fs.FileSystem | None = None, draft: str | None = None) -> Iterator[str]:
    """Yields the path of a draft, a file or a folder, which replaces `target` if the block ends without an error.

    Writers that take turns may share a `draft`, so that each replaces what a killed one has left.
    """
    files = files or fs.LocalFileSystem()
    is_local = files.type_name == "local"
    folder, _, name = (str(Path(target).absolute()) if is_local else str(target)).rpartition("/")
    draft = draft or f"{folder}/.{name}.{uuid4().hex}.partial"
    if is_local:
        Path(folder or "/").mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        if is_local:
            _flush(draft)
        _move(files, draft, f"{folder}/{name}")
    except BaseException:
        with suppress(OSError):
            remove = files.delete_file if files.get_file_info(draft).is_file else files.delete_dir
            remove(draft)
        raise


def _move(files: fs.FileSystem, source: str, target: str) -> None:
    if files.type_name != "s3" or (files.get_file_info(source).size or 0) <= LARGEST_S3_COPY:
        files.move(source, target)
        return
    import boto3

    bucket, key = source.split("/", 1)
    # In parts, which appear as one object or not at all.
    boto3.client("s3").copy({"Bucket": bucket, "Key": key}, *target.split("/", 1))
    files.delete_file(source)


def _flush(path: str) -> None:
    """Or a power cut could keep the new name and lose the content."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
