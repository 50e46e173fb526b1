"""peers.py JOB ARGUMENT...: does one job with another tool. Each imports only what it needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TYPES = {
    "id": "BIGINT",
    "customer": "INTEGER",
    "amount": "DECIMAL(12,2)",
    "ratio": "DOUBLE",
    "placed": "TIMESTAMP",
    "paid": "BOOLEAN",
    "region": "VARCHAR",
    "note": "VARCHAR",
}


def duckdb(source: str, target: str) -> None:
    import duckdb

    read = {
        "csv": f"read_csv($source, header = true, auto_detect = false, columns = {TYPES})",
        "json": f"read_json($source, format = 'newline_delimited', columns = {TYPES})",
        "parquet": "read_parquet($source)",
    }[source.rsplit(".")[-1]]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(f"copy (from {read}) to '{target}'", {"source": source})


def duckdb_nested(source: str, target: str) -> None:
    import duckdb

    columns = {
        "id": "BIGINT",
        "customer": "STRUCT(id INTEGER, address STRUCT(region VARCHAR))",
        "payment": "STRUCT(amount DECIMAL(12,2), ratio DOUBLE, paid BOOLEAN)",
        "placed": "TIMESTAMP",
        "notes": "VARCHAR[]",
    }
    rows = f"""select id, customer.id as customer, payment.amount, payment.ratio, placed,
        payment.paid, customer.address.region, notes[1] as note
        from read_json($source, format = 'newline_delimited', columns = {columns})"""
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(f"copy ({rows}) to '{target}'", {"source": source})


def polars_nested(source: str, target: str) -> None:
    import polars as pl

    schema: Any = {
        "id": pl.Int64,
        "customer": pl.Struct({"id": pl.Int32, "address": pl.Struct({"region": pl.String})}),
        "payment": pl.Struct({"amount": pl.Float64, "ratio": pl.Float64, "paid": pl.Boolean}),
        "placed": pl.Datetime("us"),
        "notes": pl.List(pl.String),
    }
    customer, payment = pl.col("customer").struct, pl.col("payment").struct
    pl.scan_ndjson(source, schema=schema).select(
        "id",
        customer["id"].alias("customer"),
        payment["amount"].cast(pl.Decimal(12, 2)),
        payment["ratio"],
        "placed",
        payment["paid"],
        customer["address"].struct["region"],
        pl.col("notes").list.first().alias("note"),
    ).sink_parquet(target, compression="snappy")


def tables_of(query: str, folder: str) -> list[Path]:
    """The folder's files that the query names."""
    words = Path(query).read_text().replace(",", " ").split()
    return [file for file in Path(folder).iterdir() if file.is_file() and file.stem in words]


def duckdb_query(query: str, folder: str) -> None:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for file in tables_of(query, folder):
        text = f"read_csv('{file}', header = true, all_varchar = true)"
        rows = text if file.suffix == ".csv" else f"read_parquet('{file}')"
        database.execute(f"create view {file.stem} as from {rows}")
    os.mkdir(f"{folder}/out")
    database.execute(f"copy ({Path(query).read_text()}) to '{folder}/out/all.parquet'")


def spark_query(query: str, folder: str, java: str) -> None:
    os.environ.update(JAVA_HOME=java, SPARK_LOCAL_IP="127.0.0.1")
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", "8g")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.shuffle.partitions", 4 * (os.cpu_count() or 1))
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.legacy.timeParserPolicy", "LEGACY")
        .getOrCreate()
    )
    for file in tables_of(query, folder):
        rows = session.read.format(file.suffix[1:]).load(str(file), header=True)
        rows.createTempView(file.stem)
    session.sql(Path(query).read_text()).write.parquet(f"{folder}/out")


def polars(source: str, target: str) -> None:
    import polars as pl

    kinds: list[Any] = [
        pl.Int64,
        pl.Int32,
        pl.Decimal(12, 2),
        pl.Float64,
        pl.Datetime("us"),
        pl.Boolean,
        pl.String,
        pl.String,
    ]
    schema = dict(zip(TYPES, kinds, strict=True))
    if target.endswith(".csv"):
        pl.scan_parquet(source).sink_csv(target)
    elif source.endswith(".parquet"):
        pl.scan_parquet(source).sink_parquet(target, compression="snappy")
    elif source.endswith(".csv"):
        pl.scan_csv(source, schema=schema).sink_parquet(target, compression="snappy")
    else:
        # It reads no decimal from JSON.
        rows = pl.scan_ndjson(source, schema=schema | {"amount": pl.Float64})
        rows.cast({"amount": schema["amount"]}).sink_parquet(target, compression="snappy")


def connectorx(url: str, target: str) -> None:
    import connectorx
    import pyarrow.parquet

    batches = connectorx.read_sql(url, "select * from orders", return_type="arrow_stream")
    with pyarrow.parquet.ParquetWriter(target, batches.schema, compression="snappy") as file:
        for batch in batches:
            file.write_batch(batch)


def sling(url: str, *arguments: str) -> None:
    """Runs Sling, which knows the database as DB."""
    import socket
    import subprocess
    from importlib.resources import files
    from tempfile import TemporaryDirectory

    command = [str(files("sling_linux_amd64") / "bin/sling-linux-amd64"), "run", *arguments]
    with TemporaryDirectory() as home, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        variables = {
            "DB": f"{url}?sslmode=disable",
            "HOME": home,
            # No switch stops it from asking GitHub for a newer version.
            "HTTPS_PROXY": f"http://127.0.0.1:{refusing.getsockname()[1]}",
            "SLING_DISABLE_TELEMETRY": "true",
            # It would download DuckDB and an extension, and write Parquet through them.
            "SLING_DUCKDB_COMPUTE": "false",
            # It would load a temporary table first.
            "SLING_DIRECT_INSERT": "true",
            "SLING_LOADED_AT_COLUMN": "false",
        }
        subprocess.run(command, env=variables, cwd=home, stdin=subprocess.DEVNULL, check=True)


def sling_export(url: str, target: str) -> None:
    source = ["--src-conn", "DB", "--src-stream", "public.orders"]
    sling(url, *source, "--tgt-object", f"file://{target}")


def sling_import(source: str, url: str) -> None:
    target = ["--tgt-conn", "DB", "--tgt-object", "public.orders", "--mode", "truncate"]
    sling(url, "--src-stream", f"file://{source}", *target)


@contextmanager
def dlt_folder() -> Iterator[str]:
    """Sets dlt up, and gives the empty folder in which it works. Import dlt inside."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        os.environ.update(
            RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=folder, DLT_PROJECT_DIR=folder
        )
        yield folder


def dlt_export(url: str, target: str) -> None:
    with dlt_folder() as folder:
        import dlt
        from dlt.sources.sql_database import sql_table

        rows = sql_table(
            url.replace("postgres:", "postgresql+psycopg2:", 1) + "?sslmode=disable",
            "orders",
            backend="connectorx",
            backend_kwargs={"return_type": "arrow_stream"},
            chunk_size=100_000,
        )
        files = dlt.destinations.filesystem(f"{folder}/out")
        pipeline = dlt.pipeline("export", destination=files, dataset_name="public")
        pipeline.run(rows, loader_file_format="parquet")
        [file] = Path(folder, "out/public/orders").iterdir()
        file.rename(target)


def dlt_import(source: str, url: str) -> None:
    """dlt hands the file to COPY, and parses no row of it."""
    columns: Any = {
        "id": {"data_type": "bigint"},
        "customer": {"data_type": "bigint", "precision": 32},
        "amount": {"data_type": "decimal", "precision": 12, "scale": 2},
        "ratio": {"data_type": "double"},
        "placed": {"data_type": "timestamp", "timezone": False},
        "paid": {"data_type": "bool"},
        "region": {"data_type": "text"},
        "note": {"data_type": "text"},
    }
    with dlt_folder():
        import dlt

        file = dlt.mark.with_file_import(source, "csv")
        rows = dlt.resource([file], name="orders", columns=columns, file_format="csv")
        database = dlt.destinations.postgres(f"{url}?sslmode=disable")
        dlt.pipeline("load", destination=database, dataset_name="public").run(rows)


def deltalake(source: str, table: str) -> None:
    import pyarrow.parquet
    from deltalake import write_deltalake

    file = pyarrow.parquet.ParquetFile(source)
    rows = pyarrow.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
    write_deltalake(table, rows, mode="append")


def make_workbook(source: str, target: str) -> None:
    import openpyxl
    import pyarrow.parquet

    file, book = pyarrow.parquet.ParquetFile(source), openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(file.schema_arrow.names)
    for batch in file.iter_batches():
        for row in batch.to_pylist():
            sheet.append(list(row.values()))
    book.save(target)


def openpyxl(source: str, target: str) -> None:
    import csv

    from openpyxl import load_workbook

    sheet = load_workbook(source, read_only=True, data_only=True).worksheets[0]
    with open(target, "w", newline="") as file:
        csv.writer(file).writerows(sheet.iter_rows(values_only=True))


def tables(source: str, table: str) -> None:
    import csv

    from azure.data.tables import TableServiceClient

    service = TableServiceClient.from_connection_string(os.environ["AZURITE_CONNECTION_STRING"])
    client = service.create_table_if_not_exists(table)
    waiting: dict[str, list[Any]] = {}
    with open(source, newline="") as file:
        for row in csv.DictReader(file):
            batch = waiting.setdefault(row["p"], [])
            batch.append(("upsert", {"PartitionKey": row["p"], "RowKey": row["r"], **row}))
            if len(batch) == 100:
                client.submit_transaction(waiting.pop(row["p"]))
    for batch in waiting.values():
        client.submit_transaction(batch)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
