"""Holds the stores to what the runs have reported, with DuckDB, `deltalake` and psycopg.

A job that succeeded has each of its rows exactly once. One that failed has none twice, and in a
file or a Delta table all or none. A moved file is always somewhere.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import psycopg
from deltalake import DeltaTable

from .factory import GROUPS, MOVED_FILES, ROWS
from .load import Job

SUCCEEDED = "STATUS_SUCCEEDED"
TABLES = {"insert": "inserted", "upsert": "upserted", "match": "matched"}
# For each job: its rows, and how many different ones are as they should be.
COUNTS = """select {job}::bigint, count(*), count(distinct id) filter (where
    id::bigint / {rows} - job::bigint between 0 and 0.9999 and note = 'row ' || id::bigint % {rows}
    and {more}) from {source} group by 1"""
Counts = dict[int, tuple[int, int]]


def counts_of(kind: str, files: Path, database_url: str) -> Counts:
    is_placed = f"place = id % {ROWS} // {GROUPS} + 1" if kind.startswith("flow") else "true"
    job = '"window"' if kind == "window" else "job"

    def query(source: str) -> str:
        return COUNTS.format(job=job, rows=ROWS, more=is_placed, source=source)

    if kind in TABLES:
        with psycopg.connect(database_url) as connection:
            rows = connection.execute(query(TABLES[kind]).encode()).fetchall()
    else:
        duck = duckdb.connect(config={"autoinstall_known_extensions": False})
        if kind in ["delta", "flow-delta", "window"]:
            tables = [own for own in (files / kind).iterdir() if DeltaTable.is_deltatable(str(own))]
            paths = [uri for own in tables for uri in DeltaTable(own).file_uris()]
        else:
            paths = [str(own) for own in (files / kind).glob("[!.]*.parquet")]
        rows = duck.execute(query("read_parquet(?)"), [paths]).fetchall()
    return {number: (count, right) for number, count, right in rows}


def job_of(run: Any) -> int:
    return int(json.loads(run["parameters"]["job"]))


def check_starts(jobs: list[Job], runs: list[Any]) -> Iterator[str]:
    started = Counter((run["pipelineName"], job_of(run)) for run in runs)
    windows = [("window", at) for at in range(sum(kind == "window" for kind, _ in started))]
    wanted = Counter([(job.kind, job.number) for job in jobs] + windows)
    yield from (f"{own} has a run too many" for own in started - wanted)
    yield from (f"{own} has no run" for own in wanted - started)
    now = {run["runId"]: run["status"] for run in runs}
    for job in jobs:
        if job.run_id and now.get(job.run_id) != job.status:
            yield f"{job} is now {now.get(job.run_id)}"


def check_move(files: Path, run: Any) -> Iterator[str]:
    job = job_of(run)
    for at in range(MOVED_FILES):
        left, moved = (files / f"{folder}/{job}/{at}" for folder in ["from", "to"])
        if moved.exists() and moved.read_text() != f"{at} of {job}\n" * 1000:
            yield f"{moved} is not whole"
        if not moved.exists() and not left.exists():
            yield f"{left} is lost"
        if run["status"] == SUCCEEDED and left.exists():
            yield f"{left} was not moved"


def check(jobs: list[Job], runs: list[Any], files: Path, database_url: str) -> Iterator[str]:
    """Says what is wrong."""
    yield from check_starts(jobs, runs)
    kinds = {run["pipelineName"] for run in runs if run["status"] == SUCCEEDED} - {"move"}
    counts = {kind: counts_of(kind, files, database_url) for kind in kinds}
    for run in runs:
        kind, job, status = run["pipelineName"], job_of(run), run["status"]
        if kind == "move":
            yield from check_move(files, run)
            continue
        count, right = counts.get(kind, {}).pop(job, (0, 0))
        may_lack = status != SUCCEEDED and (count == 0 or kind in TABLES)
        if count != right or (count != ROWS and not may_lack):
            yield f"{kind} {job} is {status} with {count} rows, {right} right: {run['runId']}"
    yield from (f"{kind} has rows of no job: {rest}" for kind, rest in counts.items() if rest)
