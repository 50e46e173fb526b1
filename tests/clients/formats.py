"""Reads and writes files with DuckDB, pyarrow and Python's own codecs."""

import bz2
import gzip
import io
import json
import sys
import tarfile
import zipfile
import zlib
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.parquet


def query(sql: str) -> dict[str, object]:
    """Every value as text, so that no digit depends on Python's types."""
    # DuckDB would otherwise fetch extensions from the network.
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    relation = database.sql(sql)
    if relation is None:
        return {}
    rows = relation.project("columns(*)::varchar").fetchall()
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    return {"types": types, "rows": rows}


def pack(codec: str, path: Path, files: dict[str, str]) -> None:
    if codec == "ZipDeflate":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    elif codec == "TarGzip":
        with tarfile.open(path, "w:gz") as tar:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text.encode())
                tar.addfile(entry, io.BytesIO(text.encode()))
    else:
        parts = [text.encode() for text in files.values()]
        if codec == "deflate":
            path.write_bytes(zlib.compress(b"".join(parts), wbits=-15))
        else:
            compress = gzip.compress if codec == "gzip" else bz2.compress
            path.write_bytes(b"".join(compress(part) for part in parts))


def unpack(codec: str, path: Path) -> dict[str, str]:
    if codec == "ZipDeflate":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name).decode() for name in archive.namelist()}
    packed = path.read_bytes()
    if codec == "deflate":
        return {"": zlib.decompress(packed, wbits=-15).decode()}
    return {"": (gzip.decompress if codec == "gzip" else bz2.decompress)(packed).decode()}


def arrow_type(name: str) -> pyarrow.DataType:
    """Such as `duration[ms]`, `timestamp[ns] Europe/Paris` or `list duration[s]`."""
    if name.startswith("list "):
        return pyarrow.list_(arrow_type(name.removeprefix("list ")))
    alias, _, zone = name.partition(" ")
    kind = pyarrow.type_for_alias(alias)
    return pyarrow.timestamp(kind.unit, zone) if zone else kind


def write_counts(path: str, columns: dict[str, tuple[str, list[object]]], as_int96: bool) -> None:
    arrays = {
        name: pyarrow.array(counts, arrow_type(kind)) for name, (kind, counts) in columns.items()
    }
    pyarrow.parquet.write_table(
        pyarrow.table(arrays), path, use_deprecated_int96_timestamps=as_int96
    )


def read_counts(path: str) -> dict[str, object]:
    """Each column's type, and the integers that it holds."""
    table, columns = pyarrow.parquet.read_table(path), {}
    for field in table.schema:
        zone = getattr(field.type, "tz", None)
        kind = f"timestamp[{field.type.unit}] {zone}" if zone else str(field.type)
        integers = pyarrow.int32() if field.type.bit_width == 32 else pyarrow.int64()
        columns[field.name] = [kind, table[field.name].cast(integers).to_pylist()]
    return dict(columns)


def main() -> None:
    command, *arguments = sys.argv[1:]
    given = json.load(sys.stdin)
    result: object = None
    if command == "sql":
        result = query(given)
    elif command == "pack":
        pack(arguments[0], Path(arguments[1]), given)
    elif command == "unpack":
        result = unpack(arguments[0], Path(arguments[1]))
    elif command == "encode":
        Path(arguments[1]).write_bytes(given.encode(arguments[0]))
    elif command == "decode":
        result = Path(arguments[1]).read_bytes().decode(arguments[0])
    elif command in ("write-counts", "write-int96"):
        write_counts(arguments[0], given, command == "write-int96")
    elif command == "read-counts":
        result = read_counts(arguments[0])
    elif command == "rewrite":
        table = pyarrow.parquet.read_table(arguments[0], coerce_int96_timestamp_unit="us")
        pyarrow.parquet.write_table(table, arguments[1])
    elif command == "arrow-types":
        table = pyarrow.parquet.read_table(arguments[0])
        result = {field.name: str(field.type) for field in table.schema}
    else:
        times = pyarrow.table({"at": [datetime.fromisoformat(text) for text in given]})
        pyarrow.parquet.write_table(times, arguments[0], use_deprecated_int96_timestamps=True)
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
