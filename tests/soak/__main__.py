"""python -m soak BINARY [--faults N]: `make soak` runs it, with its two PostgreSQLs.

It needs root, in a mount namespace of its own.
"""

import argparse
import asyncio
import bisect
import itertools
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg

from . import checker, factory
from .cluster import Cluster, postgres_url
from .faults import Fault, Injector
from .load import CLIENTS, Load

# The share of the faults that must come while an activity runs.
LEAST_MID_RUN = 0.9
# The share of each pipeline's runs that must succeed. A short soak has few plain inserts,
# and those have no second attempt.
LEAST_SUCCEEDED, LEAST_INSERTED = 0.5, 0.2
# There must be a lost worker or a failed attempt for each so many faults.
FAULTS_FOR_A_HIT = 50
# How long the runs may take to end after the last fault.
PATIENCE = 180


def mid_run(faults: list[Fault], activities: list[Any]) -> int:
    def seconds(activity: Any, end: str) -> float:
        return datetime.fromisoformat(activity[f"activityRun{end}"]).timestamp()

    spans = sorted((seconds(own, "Start"), seconds(own, "End")) for own in activities)
    latest_ends = [0, *itertools.accumulate((end for _, end in spans), max)]
    return sum(latest_ends[bisect.bisect(spans, (own.at,))] > own.at for own in faults)


def report(faults: list[Fault], runs: list[Any], cluster: Cluster) -> Iterator[str]:
    """Prints the figures, and says if they are too thin to prove anything."""
    activities = [activity for run in runs for activity in run["activityRuns"]]
    landed, logs = mid_run(faults, activities), [own.log.read_text() for own in cluster.processes]
    errors = Counter(own["error"]["errorCode"] for own in activities if "error" in own)
    repeats = sum(log.count("a worker was lost") for log in logs)
    print(
        f"faults: {len(faults)}, {landed} of them mid-run:",
        dict(Counter(own.kind for own in faults)),
    )
    print(
        f"tasks that lost a worker: {repeats}; attempts that failed: {errors.total()}", dict(errors)
    )
    for kind in [*factory.KINDS, "window"]:
        own = [run["status"] == checker.SUCCEEDED for run in runs if run["pipelineName"] == kind]
        print(f"{kind}: {sum(own)} of {len(own)} runs succeeded")
        if sum(own) < max(1, len(own) * (LEAST_INSERTED if kind == "insert" else LEAST_SUCCEEDED)):
            yield f"too few runs of {kind} succeeded"
    if landed < len(faults) * LEAST_MID_RUN:
        yield "too few faults came mid-run"
    if repeats + errors.total() < len(faults) / FAULTS_FOR_A_HIT:
        yield "too few faults hit a task"
    yield from (line for log in logs for line in log.splitlines() if "panicked" in line)
    # A control plane refuses to start without its state.
    for name, status in cluster.exits:
        if not (name.startswith("control-plane") and status == 2):
            yield f"{name} ended by itself, with {status}"


async def soak(options: argparse.Namespace, cluster: Cluster) -> list[str]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CLIENTS + 1))
    database = os.environ["SOAK_DATABASE_PORT"]
    with psycopg.connect(postgres_url(database), autocommit=True) as connection:
        connection.execute(factory.TABLES.encode())
    folder = cluster.folder / "factory"
    factory.write(folder, cluster.files, await cluster.relay("to the database", int(database)))
    await cluster.start(int(os.environ["TEST_POSTGRES_PORT"]))
    supervisor = asyncio.create_task(cluster.supervise())
    await cluster.call("publish", str(folder))
    for trigger in ["Events", "Hours"]:
        await cluster.call("triggers", "start", trigger)

    load, injector = Load(cluster), Injector(cluster, os.environ["TEST_POSTGRES_RESTART"])
    async with asyncio.TaskGroup() as group:
        started, working = time.time(), group.create_task(load.work())
        await injector.inject(options.faults, options.rate, options.seed)
        print(f"seed {options.seed}, {time.time() - started:.0f} s")
        load.is_ending = True
        await cluster.call("triggers", "stop", "Hours")
        async with asyncio.timeout(PATIENCE):
            await working
            await load.await_calm()
    runs = await load.all_runs()
    supervisor.cancel()
    wrong = checker.check(load.jobs, runs, cluster.files, postgres_url(database))
    return [*report(injector.done, runs, cluster), *wrong]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("binary")
    parser.add_argument("--faults", type=int, default=10_000)
    parser.add_argument("--rate", type=float, default=8, help="faults in a second")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cluster = Cluster(os.path.abspath(options.binary), Path(tempfile.mkdtemp(prefix="soak-")))
    print(f"The logs are in {cluster.folder}, and stay there if it fails.", flush=True)
    try:
        wrong = asyncio.run(soak(options, cluster))
    finally:
        cluster.stop()
    if wrong:
        sys.exit("\n".join([f"FAILED, in {len(wrong)} ways:", *wrong[:50]]))
    shutil.rmtree(cluster.folder)
    print("Every acknowledged row is there exactly once.")


main()
