"""From a path, folder, glob or URI to the files that it names."""

import glob
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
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
DATA_SUFFIXES = (
    {"", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".gz", ".zst"},
    {".inter", ".dat", ".data", ".log"},
    {".zip"},
)
ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class File:
    name: str
    path: str
    open: Callable[[], pa.NativeFile]
    partition: dict[str, str]
    most_bytes: int
    """What it may unpack to."""
    is_zipped: bool = False

    @property
    def magic(self) -> bytes:
        with self.open() as file:
            return file.read(4)

    @property
    def codec(self) -> str | None:
        start = self.magic
        return next((codec for magic, codec in CODECS.items() if start.startswith(magic)), None)

    def stream(self) -> pa.NativeFile:
        return pa.input_stream(self.open(), compression=self.codec)

    def check_growth(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > self.most_bytes:
            raise InputError(
                f"{self.name} unpacks to over the limit of {limits.GROWTH} times its size, which no real log does. "
                "Look for repeated or empty rows, or store it uncompressed."
            )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn what the libraries raise into a message about `name`."""
    try:
        yield
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        unreachable = "://" in name and isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
        advice = (
            ""
            if unreachable or isinstance(error, PermissionError)
            else " If it is damaged or cut short, export it again."
        )
        kind = UglError if unreachable else InputError
        raise kind(redact(f"Cannot read {name}: {str(error)[:300].rstrip('.')}.{advice}")) from None


def list_files(location: str) -> list[File]:
    """In name order. Folders named `key=value` add a column, and a zip is a folder."""
    name = redact(location)
    with reading(name):
        filesystem, path = locate(location)
        inside = ""
        if (archive := re.match(r"(?i)(.*\.zip)/(.+)", path)) and filesystem.get_file_info(archive[1]).is_file:
            path, inside = archive.groups()
        info = filesystem.get_file_info(path)
        root = path
        if info.type == fs.FileType.Unknown:
            raise InputError(f"{name} is a pipe or a device. Save its content to a file first.")
        if info.is_file:
            found = [info]
        elif info.type == fs.FileType.Directory:
            found = _below(filesystem, path)
        else:
            root = re.split(r"/[^/]*[*?\[]", path)[0]
            found = _matches(filesystem, root, path) if root != path else []
        scheme = name[: name.index("://") + 3] if "://" in name else ""
        files = [
            File(
                name.removesuffix(f"/{inside}") if info.is_file else scheme + each.path,
                each.path,
                partial(filesystem.open_input_file, each.path),
                _partition(each.path.removeprefix(root)),
                max(limits.SMALL_BYTES, limits.GROWTH * each.size),
            )
            for each in sorted(found, key=lambda each: each.path)
        ]
        if not (files := [member for file in files for member in _unzipped(file, inside)]):
            raise InputError(_nothing_at(name, info))
        return files


def _unzipped(file: File, pattern: str) -> list[File]:
    if file.magic != ZIP:
        return [file]
    with file.open() as stream:
        entries = {entry.filename: entry for entry in zipfile.ZipFile(stream).infolist() if entry.file_size}
    file.check_growth(sum(entry.file_size for entry in entries.values()))
    if "[Content_Types].xml" in entries:  # a workbook
        return [file]
    if len(entries) > limits.ZIP_FILES:
        raise InputError(f"{file.name} holds {len(entries):,} files; the limit is {limits.ZIP_FILES:,}.")
    names = sorted(name for name in entries if _is_visible(name))
    names = (
        [name for name in names if _fits(name, pattern) or _fits(name, f"{pattern}/**")] if pattern else _data(names)
    )
    packed = sum(entries[name].compress_size for name in names) + 1
    # The members share what the zip may unpack to, since each may be compressed again.
    shares = {
        name: max(file.most_bytes * entries[name].compress_size // packed, entries[name].file_size) for name in names
    }
    return [
        File(f"{file.name}/{name}", f"{file.path}/{name}", partial(_member, file, name), _partition(name), share, True)
        for name, share in shares.items()
    ]


def _member(archive: File, name: str) -> pa.NativeFile:
    try:
        return pa.PythonFile(zipfile.ZipFile(archive.open()).open(name), "r")
    except RuntimeError as error:  # a password, or an unknown method
        raise InputError(f"Cannot read {archive.name}: {str(error)[:200]}. Unpack it first.") from None


def _data(paths: list[str]) -> list[str]:
    """Rarer suffixes count only where there is nothing else, so that a backup beside the files is not read too."""
    paths = [path for path in paths if not re.match("(?i)readme|licen[cs]e", PurePosixPath(path).name)]
    groups = ([path for path in paths if PurePosixPath(path).suffix.lower() in each] for each in DATA_SUFFIXES)
    return next(filter(None, groups), [])


def _below(filesystem: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    everything = filesystem.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
    found = {info.path: info for info in everything if _holds_data(info, folder)}
    return [found[path] for path in _data(list(found))]


def _holds_data(info: fs.FileInfo, root: str) -> bool:
    return info.is_file and info.size > 0 and _is_visible(info.path.removeprefix(root))


def _is_visible(path: str) -> bool:
    """Not the markers, checksums and lock files that Spark, macOS and spreadsheets leave."""
    return not any(part.startswith((".", "_", "~$")) for part in path.split("/"))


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
    if info.type != fs.FileType.NotFound:
        return f"{name} holds no CSV, TSV, JSON, Parquet or xlsx file."
    folder = Path(name).parent
    match = nearest(Path(name).name, (path.name for path in folder.iterdir()), 0.8) if folder.is_dir() else None
    return f"No such file: {name}." + (f" Did you mean {folder / match}?" if match else "")
