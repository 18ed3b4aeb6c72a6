"""Looks for text in files, also where it is compressed."""

import pyarrow.parquet as pq


def files_with(folder, *texts):
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            table = pq.ParquetFile(path).read()
            content = repr(
                [column.unique().to_pylist() for column in table.columns if "string" in str(column.type)]
            ).encode()
        if any(text.encode() in content for text in texts):
            found.append(path.relative_to(folder))
    return found
