"""From a path, folder, glob or URI to the files that it names."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from ugl.data.reading import limits
from ugl.runtime.redaction import redact
from ugl.runtime.spelling import nearest
from ugl.runtime.storage import locate
from ugl.schema.errors import InputError, UglError

CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
DATA_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".gz", ".zst"}


@dataclass(frozen=True)
class File:
    name: str
    filesystem: fs.FileSystem
    info: fs.FileInfo
    partition: dict[str, str]

    @property
    def codec(self) -> str | None:
        with self.filesystem.open_input_file(self.info.path) as file:
            start = file.read(4)
        return next((codec for magic, codec in CODECS.items() if start.startswith(magic)), None)

    def stream(self) -> pa.NativeFile:
        return self.filesystem.open_input_stream(self.info.path, compression=self.codec)

    def check_growth(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > max(limits.SMALL_BYTES, limits.GROWTH * self.info.size):
            raise InputError(
                f"{self.name} unpacks to over the limit of {limits.GROWTH} times its size, which no real log does. "
                "Look for repeated or empty rows, or store it uncompressed."
            )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn what the libraries raise into a message about `name`."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        unreachable = "://" in name and isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
        advice = (
            ""
            if unreachable or isinstance(error, PermissionError)
            else " If it is damaged or cut short, export it again."
        )
        kind = UglError if unreachable else InputError
        raise kind(redact(f"Cannot read {name}: {str(error)[:300].rstrip('.')}.{advice}")) from None


def list_files(location: str) -> list[File]:
    """In name order. Folders named `key=value` add a column."""
    name = redact(location)
    with reading(name):
        filesystem, path = locate(location)
        info = filesystem.get_file_info(path)
        if info.is_file:
            return [File(name, filesystem, info, {})]
        if info.type == fs.FileType.Unknown:
            raise InputError(f"{name} is a pipe or a device. Save its content to a file first.")
        if info.type == fs.FileType.Directory:
            root = path
            found = _below(filesystem, path)
        else:
            root = re.split(r"/[^/]*[*?\[]", path)[0]
            found = _matches(filesystem, root, path) if root != path else []
    if not found:
        raise InputError(_nothing_at(name, info))
    scheme = name[: name.index("://") + 3] if "://" in name else ""
    return [
        File(scheme + each.path, filesystem, each, _partition(each.path.removeprefix(root)))
        for each in sorted(found, key=lambda each: each.path)
    ]


def _below(filesystem: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    everything = filesystem.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
    return [
        info
        for info in everything
        if _holds_data(info, folder) and PurePosixPath(info.path).suffix.lower() in DATA_SUFFIXES
    ]


def _holds_data(info: fs.FileInfo, root: str) -> bool:
    """Not the markers, checksums, lock files and empty parts that Spark and spreadsheets leave."""
    parts = info.path.removeprefix(root).split("/")
    return info.is_file and info.size > 0 and not any(part.startswith((".", "_", "~$")) for part in parts)


def _matches(filesystem: fs.FileSystem, root: str, pattern: str) -> list[fs.FileInfo]:
    if isinstance(filesystem, fs.LocalFileSystem):
        matched = filesystem.get_file_info(glob.glob(pattern, recursive=True))  # noqa: PTH207
    else:
        listed = filesystem.get_file_info(fs.FileSelector(root, recursive=True, allow_not_found=True))
        matched = [info for info in listed if _fits(info.path, pattern)]
    found = [each for info in matched for each in ([info] if info.is_file else _below(filesystem, info.path))]
    return list({info.path: info for info in found if _holds_data(info, root)}.values())


def _fits(path: str, pattern: str) -> bool:
    """As in a shell, only `**` crosses folders."""
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)


def _partition(path: str) -> dict[str, str]:
    pairs = re.findall(r"([^/=]+)=([^/]*)/", path)
    return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _nothing_at(name: str, info: fs.FileInfo) -> str:
    if info.type == fs.FileType.Directory:
        return f"The folder {name} holds no CSV, TSV, JSON Lines, Parquet or xlsx file."
    folder = Path(name).parent
    match = nearest(Path(name).name, (path.name for path in folder.iterdir()), 0.8) if folder.is_dir() else None
    return f"No such file: {name}." + (f" Did you mean {folder / match}?" if match else "")
