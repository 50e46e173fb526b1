"""The pipelines. Each run is a job, with rows whose ids no other job has."""

import json
from pathlib import Path
from typing import Any

ROWS = 2000
MOVED_FILES = 8
GROUPS = 50
# So that a Delta table's log stays short enough to check.
JOBS_OF_A_TABLE = 500
TABLES = """
    create table inserted (job bigint, id bigint, note text);
    create table upserted (job bigint, id bigint primary key, note text);
    create table matched (job bigint, id bigint, note text);
    create index on matched (id)"""

JOB = "@{pipeline().parameters.job}"
TABLE = f"@{{div(int(pipeline().parameters.job), {JOBS_OF_A_TABLE})}}"
RETRIES = {"retry": 4, "retryIntervalInSeconds": 1}
FLOW = """parameters{job as string, table as string}
source(output(job as long, id as long, note as string), format: 'delimited',
    columnNamesAsHeader: true, folderPath: 'in', fileName: ($job + '.csv')) ~> rows
source(output(side as long, name as string), format: 'delimited', fileName: 'sides.csv') ~> sides
rows, sides join(id % GROUPS == side, joinType: 'inner') ~> named
named window(over(name), asc(id, true), place = rowNumber()) ~> placed
placed select(mapColumn(job, id, note, place)) ~> result
result sink(SINK) ~> out"""
FLOW_SINKS = {
    "flow": "format: 'parquet', folderPath: 'flow', partitionFileNames: [($job + '.parquet')]",
    "flow-delta": "format: 'delta', folderPath: ('flow-delta/' + $table), insertable: true",
}
# `event` and `window` are started by triggers.
KINDS = ["copy", "insert", "upsert", "match", "move", "delta", *FLOW_SINKS, "event"]


def rows_of(job: int) -> str:
    return "job,id,note\n" + "".join(f"{job},{job * ROWS + at},row {at}\n" for at in range(ROWS))


def reference(name: str) -> dict[str, str]:
    return {"referenceName": name}


def write(folder: Path, files: Path, database_port: int) -> None:
    def define(section: str, name: str, **properties: Any) -> str:
        (folder / section).mkdir(parents=True, exist_ok=True)
        text = json.dumps({"name": name, "properties": properties})
        (folder / section / f"{name}.json").write_text(text)
        return name

    def dataset(name: str, kind: str, store: str, **settings: Any) -> str:
        service = reference(store)
        return define(
            "dataset", name, type=kind, linkedServiceName=service, typeProperties=settings
        )

    def at(name: str, kind: str, path: str, file: str | None = None) -> str:
        header = {"firstRowAsHeader": True} if kind == "DelimitedText" else {}
        place = {"folderPath": path, "fileName": file}
        return dataset(name, kind, "Files", location=place, **header)

    def pipeline(name: str, **activity: Any) -> None:
        job = {"job": {"type": "String"}}
        define("pipeline", name, parameters=job, activities=[{"name": name, **activity}])

    def copy(name: str, source: str, sink: str, policy: Any = RETRIES, **settings: Any) -> None:
        ends = {"inputs": [reference(source)], "outputs": [reference(sink)]}
        pipeline(name, type="Copy", policy=policy, typeProperties=settings.get("of", {}), **ends)

    define("linkedService", "Files", type="FileServer", typeProperties={"host": str(files)})
    server = {"server": "127.0.0.1", "port": database_port, "database": "postgres", "sslMode": 0}
    login = {"username": "mill", "password": "flour;power", "authenticationType": "Basic"}
    define("linkedService", "Db", type="PostgreSqlV2", typeProperties=server | login)
    (files / "sides.csv").write_text("".join(f"{at},side {at}\n" for at in range(GROUPS)))
    (files / "window.csv").write_text(rows_of(0))

    rows = at("Rows", "DelimitedText", "in", f"{JOB}.csv")
    for name in ["copy", "event"]:
        copy(name, rows, at(name, "Parquet", name, f"{JOB}.parquet"))
    copy("delta", rows, at("delta", "DeltaTable", f"delta/{TABLE}"))
    # A second attempt of a plain insert is the user's own risk, as in Data Factory.
    copy("insert", rows, dataset("inserted", "PostgreSqlV2Table", "Db", table="inserted"), {})
    upsert = {"sink": {"writeMethod": "Upsert", "upsertSettings": {"keys": ["id"]}}}
    for name, table in [("upsert", "upserted"), ("match", "matched")]:
        copy(name, rows, dataset(table, "PostgreSqlV2Table", "Db", table=table), of=upsert)
    move = {"source": {"storeSettings": {"deleteFilesAfterCompletion": True}}}
    copy(
        "move", at("Unmoved", "Binary", f"from/{JOB}"), at("Moved", "Binary", f"to/{JOB}"), of=move
    )
    marked = {"source": {"additionalColumns": [{"name": "window", "value": JOB}]}}
    steady = at("Steady", "DelimitedText", "", "window.csv")
    copy("window", steady, at("window", "DeltaTable", f"window/{TABLE}"), of=marked)

    for name, sink in FLOW_SINKS.items():
        script = FLOW.replace("SINK", sink).replace("GROUPS", str(GROUPS)).splitlines()
        steps = [
            {"name": own, "linkedService": reference("Files")} for own in ["rows", "sides", "out"]
        ]
        settings = {"sources": steps[:2], "sinks": steps[2:], "scriptLines": script}
        define("dataflow", name, type="MappingDataFlow", typeProperties=settings)
        call = reference(name) | {"parameters": {"job": f"'{JOB}'", "table": f"'{TABLE}'"}}
        pipeline(name, type="ExecuteDataFlow", policy=RETRIES, typeProperties={"dataflow": call})

    def started(name: str, job: str) -> dict[str, Any]:
        return {"pipelineReference": reference(name), "parameters": {"job": job}}

    on = {"events": ["Milled"]}
    events = [started("event", "@triggerBody().event.data.job")]
    define("trigger", "Events", type="CustomEventsTrigger", typeProperties=on, pipelines=events)
    # Its windows lie in the past, so one follows another at once. A window's job is its number.
    hours = {"frequency": "Hour", "interval": 1, "startTime": "2001-01-01T00:00:00Z"}
    since = "sub(ticks(trigger().outputs.windowStartTime), ticks('2001-01-01T00:00:00Z'))"
    window = started("window", f"@string(div({since}, 36000000000))")
    hours["maxConcurrency"] = 1
    define("trigger", "Hours", type="TumblingWindowTrigger", typeProperties=hours, pipeline=window)
