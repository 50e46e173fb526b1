"""Keeps the cluster busy, as a client that sends each request until it is acknowledged."""

import asyncio
import itertools
import json
import random
from dataclasses import dataclass
from typing import Any

import urllib3

from . import factory
from .cluster import TOKEN, Cluster

CLIENTS = 9
ENDED = {"STATUS_SUCCEEDED", "STATUS_FAILED", "STATUS_CANCELLED"}


@dataclass
class Job:
    number: int
    kind: str
    run_id: str = ""
    # The first end that the client was told of.
    status: str = ""


class Load:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.jobs: list[Job] = []
        self.numbers = itertools.count(1)
        self.is_ending = False
        self.pool = urllib3.PoolManager(maxsize=CLIENTS, retries=False, timeout=2)

    async def post(self, path: str, body: Any) -> Any:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        while True:
            url = f"http://127.0.0.1:{random.choice(self.cluster.planes)}/{path}"
            try:
                request = self.pool.request
                answer = await asyncio.to_thread(request, "POST", url, json=body, headers=headers)
            except urllib3.exceptions.HTTPError:
                pass
            else:
                if answer.status == 200:
                    return json.loads(answer.data or "null")
                assert answer.status >= 500, f"{path} {body}: {answer.status} {answer.data!r}"
            await asyncio.sleep(0.1)

    async def runs(self, method: str, **request: Any) -> Any:
        return await self.post(f"gristmill.v1.RunService/{method}", request)

    async def put(self, path: str, text: str) -> None:
        while True:
            try:
                (self.cluster.files / path).parent.mkdir(parents=True, exist_ok=True)
                (self.cluster.files / path).write_text(text)
                return
            except OSError:
                await asyncio.sleep(0.1)

    async def run(self, job: Job) -> None:
        number, rows = str(job.number), factory.rows_of(job.number)
        if job.kind == "move":
            for at in range(factory.MOVED_FILES):
                await self.put(f"from/{number}/{at}", f"{at} of {number}\n" * 1000)
        else:
            await self.put(f"in/{number}.csv", rows)
        if job.kind == "event":
            event = {"id": number, "eventType": "Milled", "data": {"job": number}}
            await self.post("events/default", [event])
            return
        started = await self.runs(
            "StartRun",
            factory="default",
            pipeline=job.kind,
            parameters={"job": number},
            idempotencyKey=number,
        )
        run = started["run"]
        assert run, started
        job.run_id = run["runId"]
        while run["status"] not in ENDED:
            await asyncio.sleep(0.15)
            run = (await self.runs("GetRun", runId=job.run_id, detailsOf=""))["run"]
        job.status = run["status"]

    async def client(self) -> None:
        while not self.is_ending:
            number = next(self.numbers)
            self.jobs.append(job := Job(number, factory.KINDS[number % len(factory.KINDS)]))
            await self.run(job)

    async def work(self) -> None:
        await asyncio.gather(*(self.client() for _ in range(CLIENTS)))

    async def listed(self, **filters: Any) -> list[Any]:
        runs: list[Any] = []
        token = ""
        while True:
            page = await self.runs("ListRuns", pageSize=100, pageToken=token, **filters)
            runs += page["runs"]
            if not (token := page["nextPageToken"]):
                return runs

    async def await_calm(self) -> None:
        """Until no run is open, with time for the last events to start theirs."""
        calm = 0
        while calm < 3:
            await asyncio.sleep(1)
            is_busy = [
                await self.listed(status=f"STATUS_{own}") for own in ["QUEUED", "IN_PROGRESS"]
            ]
            calm = 0 if any(is_busy) else calm + 1

    async def all_runs(self) -> list[Any]:
        ids = [run["runId"] for run in await self.listed()]
        return [(await self.runs("GetRun", runId=own, detailsOf=""))["run"] for own in ids]
