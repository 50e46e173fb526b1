"""Writes Parquet files of many shapes with pyarrow, and describes files as pyarrow reads them."""

import json
import struct
import sys
import uuid
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

POINT = struct.pack("<BIdd", 1, 1, 4.5, 51.0)
WIDE = Decimal("123456789012345678901234567890123456789012.50")
NOON = datetime(2024, 2, 29, 12, 0, 0, 1, tzinfo=UTC)


def every_shape() -> pa.Table:
    member = pa.struct(
        [
            pa.field("id", pa.int32(), nullable=False),
            ("price", pa.decimal256(50, 2)),
            ("wait", pa.duration("ms")),
            ("at", pa.timestamp("us", "Europe/Paris")),
            ("tags", pa.list_(pa.string())),
        ]
    )
    item = {"id": 1, "price": WIDE, "wait": timedelta(seconds=90), "at": NOON, "tags": ['a"', None]}
    columns = {
        "n": pa.array([1, 2, 3]),
        "items": pa.array([[item, None], [], None], pa.list_(member)),
        "lookup": pa.array(
            [[(1, [0.5]), (2, None)], None, []], pa.map_(pa.int8(), pa.list_(pa.float32()))
        ),
        "clock": pa.array([time(1, 2, 3), None, None], pa.time64("us")),
        "id": pa.array([uuid.UUID(int=171).bytes, None, None], pa.uuid()),
        "half": pa.array([1.5, None, None], pa.float32()).cast(pa.float16()),
        "fixed": pa.array([b"abc", None, None], pa.binary(3)),
        "wide": pa.array([WIDE, Decimal("1.25"), None], pa.decimal256(50, 2)),
        "nothing": pa.nulls(3),
    }
    return pa.table(columns)


def geoparquet() -> pa.Table:
    column = {"encoding": "WKB", "geometry_types": ["Point"], "crs": None, "bbox": [4, 51, 5, 52]}
    geo = {"version": "1.1.0", "primary_column": "place", "columns": {"place": column}}
    return pa.table({"place": [POINT]}, metadata={"geo": json.dumps(geo)})


def write(fixture: str, path: Path, rows: list[dict[str, object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if fixture == "every-shape":
        pq.write_table(every_shape(), path)
    elif fixture == "geoparquet":
        pq.write_table(geoparquet(), path)
    elif fixture == "int96":
        kind = pa.list_(pa.struct([pa.field("at", pa.timestamp("ns"), nullable=False)]))
        times = pa.array([[{"at": 1_700_000_000_123_456_000}, None], None], kind)
        pq.write_table(pa.table({"times": times}), path, use_deprecated_int96_timestamps=True)
    else:
        table = pa.Table.from_pylist(rows)
        pq.write_table(table, path, compression="none", write_page_checksum=True)


def describe(path: Path) -> dict[str, object]:
    file = pq.ParquetFile(path)
    table = file.read()
    return {
        "types": {field.name: str(field.type) for field in table.schema},
        "leaves": [f"{leaf.path} {leaf.physical_type} {leaf.logical_type}" for leaf in file.schema],
        "values": {name: repr(table[name].to_pylist()) for name in table.column_names},
        "geo": json.loads((file.metadata.metadata or {}).get(b"geo", "null")),
    }


def main() -> None:
    command, path = sys.argv[1], Path(sys.argv[2])
    given = json.load(sys.stdin)
    if command != "describe":
        write(command, path, given)
    json.dump(describe(path), sys.stdout)


if __name__ == "__main__":
    main()
