"""Feast's offline data: a Parquet file for each encoder version and as-of time, in a folder or a bucket."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, FileType, LocalFileSystem, copy_files

from ugl.config.inputs import FileFormat
from ugl.data.erased import ERASED_FILE, id_hashes, without_erased
from ugl.feature_repo.fields import FIELDS, FORMAT_TAG, FORMAT_VERSION, KEY, SCORE_FIELDS, TIME_FIELD, check_format
from ugl.runtime.digest import digest
from ugl.runtime.storage import atomic_write, locate
from ugl.schema.errors import InputError
from ugl.schema.tables import TIME

_STAMP = {FORMAT_TAG: str(FORMAT_VERSION)}
_ERASED = pa.schema([("sha256", pa.binary())], _STAMP)
_GROUP_ROWS = 20_000
_TIME = "%Y%m%dT%H%M%S.%fZ"


@dataclass(frozen=True, order=True)
class Snapshot:
    version: int
    as_of: datetime


class Snapshots:
    """Writers must hold the writer's lock. Readers need none: a file appears whole or not at all."""

    fields = FIELDS
    version_field = "encoder_version"
    suffix = ".parquet"

    def __init__(self, location: str) -> None:
        self.location = location
        self.files, self.root = locate(location)
        kinds = ((name, kind) for name, (kind, _) in self.fields.items())
        self.schema = pa.schema([(KEY, pa.string()), (TIME_FIELD, TIME), *kinds], _STAMP)

    def path(self, snapshot: Snapshot) -> str:
        return f"v{snapshot.version}/{snapshot.as_of.astimezone(UTC):{_TIME}}{self.suffix}"

    def of_task(self, task: str) -> Snapshots:
        return _ScoreSnapshots(self, task)

    def tasks(self) -> list[str]:
        """Those with any scores."""
        listing = self.files.get_file_info(FileSelector(f"{self.root}/scores", allow_not_found=True))
        return sorted(entry.base_name for entry in listing)

    def check(self) -> None:
        """Raises if the storage does not answer, or has no such bucket."""
        if (
            "://" in self.location
            and self.files.get_file_info(self.root.split("/")[0] or "/").type == FileType.NotFound
        ):
            raise InputError(f"The bucket of {self.location}, where Feast's snapshots go, does not exist.")

    def folder(self, version: int) -> str:
        return f"{self.location}/v{version}"

    def find(self, version: int | None = None) -> list[Snapshot]:
        """Oldest first."""
        listing = self.files.get_file_info(FileSelector(self.root, allow_not_found=True, recursive=True))
        layout = re.compile(rf"/v(\d+)/(\d{{8}}T\d{{6}}\.\d{{6}}Z){re.escape(self.suffix)}$")
        names = filter(None, (layout.search(entry.path) for entry in listing))
        found = (Snapshot(int(name[1]), datetime.strptime(name[2], _TIME).replace(tzinfo=UTC)) for name in names)
        return sorted(snapshot for snapshot in found if version in (None, snapshot.version))

    def claim(self, version: int, encoder: str) -> None:
        """Ties a version number to an encoder's digest for good: another MLflow gives out the same numbers."""
        path = f"v{version}/_encoder.json"
        if not self._exists(path):
            with self._replacing(path) as stream:
                stream.write(json.dumps({"sha256": encoder}).encode())
        with self.files.open_input_stream(f"{self.root}/{path}") as stream:
            if json.load(stream)["sha256"] != encoder:
                raise InputError(
                    f"{self.folder(version)} holds vectors of a different encoder version {version}, so these Feast "
                    "stores belong to another MLflow. Set MLFLOW_TRACKING_URI to that one, or use new Feast stores."
                )

    def keep_format(self, version: int, form: FileFormat) -> None:
        """How the version's log was read, for commands that have Feast and no MLflow."""
        if not self._exists(path := f"v{version}/_input.json"):
            with self._replacing(path) as stream:
                stream.write(form.model_dump_json().encode())

    def format(self, version: int) -> FileFormat | None:
        if not self._exists(path := f"v{version}/_input.json"):
            return None
        with self.files.open_input_stream(f"{self.root}/{path}") as stream:
            return FileFormat.model_validate_json(stream.read())

    def save(self, snapshot: Snapshot, parts: Iterable[pa.Table]) -> None:
        """Stores users' features and vectors, less the erased users, in place of any at the same time."""
        erased = self.erased()
        self._write(
            self.path(snapshot),
            self.schema,
            (self._completed(without_erased(part, erased), snapshot) for part in parts),
        )

    def batches(self, snapshot: Snapshot, columns: list[str] | None = None) -> Iterator[pa.Table]:
        with self._open(self.path(snapshot)) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns)

    def count(self, snapshot: Snapshot) -> int:
        with self._open(self.path(snapshot)) as file:
            return file.metadata.num_rows

    def digest(self, snapshot: Snapshot) -> str:
        with self.files.open_input_stream(f"{self.root}/{self.path(snapshot)}") as file:
            return digest(file)

    def fetch(self, snapshot: Snapshot, folder: Path) -> None:
        """Makes the file appear in a local folder, once it is known to be readable."""
        self.count(snapshot)
        source = f"{self.root}/{self.path(snapshot)}"
        target = folder / Path(self.path(snapshot)).name
        if isinstance(self.files, LocalFileSystem):
            target.symlink_to(source)
        else:
            copy_files(source, str(target), source_filesystem=self.files)

    def bar(self, users: list[str]) -> None:
        """Keeps the users out of every later snapshot. Only hashes of their IDs are kept."""
        hashes = sorted(self.erased().union(id_hashes(users)))
        self._write(ERASED_FILE, _ERASED, [pa.table([hashes], schema=_ERASED)])

    def remove(self, users: list[str]) -> set[str]:
        """Rewrites the snapshots that hold any of the users, and returns the users that were found."""
        unwanted = pc.field(KEY).isin(users)
        found = set()
        for snapshot in self.find():
            held = {user for keys in self.batches(snapshot, [KEY]) for user in keys.filter(unwanted)[KEY].to_pylist()}
            if held:
                self._write(
                    self.path(snapshot), self.schema, (part.filter(~unwanted) for part in self.batches(snapshot))
                )
                found |= held
        return found

    def erased(self) -> frozenset[bytes]:
        if not self._exists(ERASED_FILE):
            return frozenset()
        with self._open(ERASED_FILE) as file:
            return frozenset(file.read()["sha256"].to_pylist())

    @contextmanager
    def _open(self, path: str) -> Iterator[pq.ParquetFile]:
        with self.files.open_input_file(f"{self.root}/{path}") as stream:
            try:
                file = pq.ParquetFile(stream)
            except pa.ArrowInvalid as error:
                raise InputError(f"{self.location}/{path} is damaged: {error}") from None
            check_format(int((file.schema_arrow.metadata or {}).get(FORMAT_TAG.encode(), 0)), f"{self.location}/{path}")
            yield file

    def _exists(self, path: str) -> bool:
        return self.files.get_file_info(f"{self.root}/{path}").type != FileType.NotFound

    def _write(self, path: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        repeated = [name for name in schema.names if name not in (KEY, "embedding", "score")]
        with self._replacing(path) as stream, pq.ParquetWriter(stream, schema, use_dictionary=repeated) as writer:
            for part in parts:
                if len(part):
                    writer.write_table(part, _GROUP_ROWS)

    @contextmanager
    def _replacing(self, path: str) -> Iterator[pa.NativeFile]:
        # Always the same draft, so that no user's row stays behind in one that a killed writer left.
        with (
            atomic_write(f"{self.root}/{path}", self.files, f"{self.root}/draft.partial") as draft,
            self.files.open_output_stream(draft) as stream,
        ):
            yield stream

    def _completed(self, part: pa.Table, snapshot: Snapshot) -> pa.Table:
        constants = {TIME_FIELD: snapshot.as_of, "as_of": snapshot.as_of, self.version_field: snapshot.version}
        for name, value in constants.items():
            part = part.append_column(name, pa.repeat(pa.scalar(value, self.schema.field(name).type), len(part)))
        return part.select(self.schema.names).cast(self.schema)


class _ScoreSnapshots(Snapshots):
    """One task's, by the version of its scorer."""

    fields = SCORE_FIELDS
    version_field = "scorer_version"
    suffix = ".scores.parquet"

    def __init__(self, parent: Snapshots, task: str) -> None:
        super().__init__(f"{parent.location}/scores/{task}")
        self.parent = parent

    def erased(self) -> frozenset[bytes]:
        return self.parent.erased()
